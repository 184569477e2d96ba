/* Turns rows into the sections of a CHUNK_TABLES and back, a column at a time. */
#pragma once

#include "base/cursor.h"
#include "recording/model/schema.h"

/* Appends a section that holds the rows with these ids, which are in memory. */
void table_encode(const struct recording *recording, const struct table_schema *schema,
                  const uint32_t *ids, size_t count, struct buffer *body);

/* Applies every section of a chunk. `*budget` is how many bytes of rows may still be added. The
 * error says only what is wrong, not where. */
MUST_CHECK struct error *table_decode(struct recording *recording, struct cursor body,
                                      uint64_t *budget);

/* Checks every reference and limit that the schemas describe. */
MUST_CHECK struct error *table_check_all(const struct recording *recording);

/* Takes `cost` bytes from a reader's budget, or refuses the file. */
MUST_CHECK struct error *table_spend(uint64_t *budget, uint64_t cost);

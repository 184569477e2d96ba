/* The part of a report that comes from binaries and sources: disassembly, text and coverage. */
#pragma once

#include "view/web/columns.h"

/* The key `listings`, for the busiest functions. Fills in columns->instructions. */
void code_put_listings(struct json_writer *json, struct columns *columns);

/* The key `files`, once nothing more will add to the catalog's; for a trace, with coverage. */
MUST_CHECK struct error *code_put_files(struct json_writer *json, const struct subject *subject,
                                        struct cataloguer *cataloguer, bool with_text);

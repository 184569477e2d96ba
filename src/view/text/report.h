/* The table of `report`. */
#pragma once

#include "analysis/breakdown.h"
#include "analysis/subject.h"
#include "view/text/output.h"

/* The first `limit` rows, with the heading, as text or JSON. */
void report_print(const struct output *output, const struct subject *subject,
                  const struct breakdown *breakdown, size_t limit);

/* Only the table, as text. */
void report_print_table(const struct output *output, struct recording *recording,
                        const struct breakdown *breakdown, size_t limit);

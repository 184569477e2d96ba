/* What the views of a profile print first: any crash, what was recorded, and what is missing from
 * it. */
#pragma once

#include "analysis/subject.h"
#include "base/json.h"
#include "view/text/output.h"

/* "1 sample", "2,000 instructions". The caller frees it. */
char *heading_amount(uint64_t count, const char *unit);

/* "1,234 samples of cpu-clock in 1.23 s, 2 threads, 99.9% complete stacks". The caller frees it. */
char *heading_describe(struct recording *recording, const struct filter *filter, uint64_t count);

void heading_print_note(const struct output *output, const char *text);
void heading_print_caveats(const struct output *output, const struct recording *recording,
                           bool all);

/* `count` is how much the filter chose. Ends with an empty line. */
void heading_print(const struct output *output, const struct subject *subject, uint64_t count);

/* As keys of an open object: crashes, mode, unit, event, weight_unit, total and caveats. */
void heading_put_json(struct json_writer *json, const struct subject *subject, uint64_t count);
void heading_put_caveats(struct json_writer *json, const struct recording *recording);

/* A note for a count of 0, where the reason is known. */
void heading_print_why_empty(const struct output *output, const struct recording *recording,
                             bool is_filtered);

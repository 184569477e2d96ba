/* The crashes that a page opens with: each one's stack, and from a trace the calls before it. */
#pragma once

#include "view/web/catalog.h"

/* The keys `crashes` and `crashCount` of the report. */
MUST_CHECK struct error *crashes_put(struct json_writer *json, struct cataloguer *cataloguer);

/* The key `crashes` of a baseline: only a sentence for each. */
void crashes_put_summaries(struct json_writer *json, struct recording *recording);

/* Sums a trace up into the same shapes as samples. */
#pragma once

#include "analysis/breakdown.h"

/* Adds the entries, and sets has_calls and has_stacks. profile_collect() does the rest. */
MUST_CHECK struct error *trace_collect_profile(const struct filter *filter,
                                               enum profile_detail detail,
                                               struct progress *progress, struct profile *profile);

/* What breakdown_compute() does for a trace, whose stacks may be too many to hold. */
MUST_CHECK struct error *trace_breakdown(struct recording *recording, const struct filter *filter,
                                         enum breakdown_key key, struct progress *progress,
                                         struct breakdown *breakdown);

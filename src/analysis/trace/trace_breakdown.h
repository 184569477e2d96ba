/* The sums of a trace as flat rows. */
#pragma once

#include "analysis/breakdown_rows.h"
#include "base/progress.h"

/* What breakdown_compute() does for a trace, whose stacks may be too many to hold. */
MUST_CHECK struct error *trace_breakdown(struct recording *recording, const struct filter *filter,
                                         enum breakdown_key key, struct progress *progress,
                                         struct breakdown *breakdown);

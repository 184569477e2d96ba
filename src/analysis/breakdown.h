/* The breakdown of what a filter chooses, from samples or from a trace. */
#pragma once

#include "analysis/breakdown_rows.h"
#include "analysis/profile.h"

MUST_CHECK struct error *breakdown_compute(struct recording *recording, const struct filter *filter,
                                           enum breakdown_key key, struct progress *progress,
                                           struct breakdown *breakdown);

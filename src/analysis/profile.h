/* The profile of what a filter chooses, from samples or from a trace. */
#pragma once

#include "analysis/profile_entries.h"
#include "base/progress.h"

MUST_CHECK struct error *profile_collect(struct recording *recording, const struct filter *filter,
                                         enum profile_detail detail, struct progress *progress,
                                         struct profile *profile);

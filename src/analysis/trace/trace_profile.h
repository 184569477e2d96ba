/* Sums a trace up into the same shapes as samples. */
#pragma once

#include "analysis/profile_entries.h"
#include "base/progress.h"

/* Adds the entries, and sets has_calls and has_stacks. profile_collect() does the rest. */
MUST_CHECK struct error *trace_collect_profile(const struct filter *filter,
                                               enum profile_detail detail,
                                               struct progress *progress, struct profile *profile);

/* The same with DETAIL_FUNCTIONS, keeping entries apart by their time too: slices->items[i] is how
 * many whole `slice_size` ns lie between the start and entries[i]. Set profile->recording first. */
MUST_CHECK struct error *trace_collect_sliced_profile(const struct filter *filter,
                                                      uint64_t slice_size,
                                                      struct progress *progress,
                                                      struct profile *profile, u32_vector *slices);

/* Adds each frame's own instructions to `sums`, from the totals that a trace has just
 * after it was recorded. It replays nothing. */
void trace_sum_recorded(struct recording *recording, struct map *sums);

/* Where a thread's trace ends. */
#pragma once

#include "analysis/filter.h"

/* Appends its locations, innermost first: none if nothing of the thread was chosen. `is_cut` tells
 * whether it had more callers. Of `filter`, which may be NULL, only the time counts. */
MUST_CHECK struct error *last_stack_find(struct recording *recording, const struct filter *filter,
                                         thread_id thread, u32_vector *locations, bool *is_cut);

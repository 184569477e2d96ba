/* The branches of a source line in words, the same in every view. */
#pragma once

#include "analysis/coverage/covered.h"

/* "true 30, false 20", "jumped 3, fell through 0" or "5 of 8 directions ran", which the caller
 * frees. NULL if none of them was reached. */
char *branches_describe(const struct covered_branch *branches, size_t count);

/* How many of their 2 * `count` directions ran. */
size_t branches_directions_run(const struct covered_branch *branches, size_t count);

static inline bool branches_all_ran(const struct covered_branch *branches, size_t count)
{
    return branches_directions_run(branches, count) == 2 * count;
}

/* These two are for a branch whose sense is known. */
static inline uint64_t branch_true_count(const struct covered_branch *branch)
{
    return branch->sense == SENSE_TAKEN_IS_TRUE ? branch->taken : branch->not_taken;
}

static inline uint64_t branch_false_count(const struct covered_branch *branch)
{
    return branch->sense == SENSE_TAKEN_IS_TRUE ? branch->not_taken : branch->taken;
}

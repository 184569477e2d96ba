/* A range of addresses, [start, end). */
#pragma once

#include "base/common.h"

struct address_range {
    uint64_t start, end;
};

/* Narrows `range` to the part that is also in [start, end). */
static inline void address_range_narrow(struct address_range *range, uint64_t start, uint64_t end)
{
    range->start = MAX(range->start, start);
    range->end = MIN(range->end, end);
}

/* Vectors that are kept in order of an address, which is a uint64_t `field` of each item. */
#pragma once

#include "base/vector.h"

/* Stable, and linear in the number of items. */
#define SORT_BY_ADDRESS(vector, field) \
    sort_by_address((vector)->items, (vector)->count, sizeof(*(vector)->items), \
                    offsetof(__typeof__(*(vector)->items), field))

void sort_by_address(void *items, size_t count, size_t item_size, size_t field_offset);

/* For qsort() and bsearch(). */
int compare_u32(const void *first, const void *second);
int compare_u64(const void *first, const void *second);

/* How many items have an address at or below `key`. */
#define COUNT_AT_OR_BELOW(vector, field, key) \
    ({ \
        size_t low_ = 0, high_ = (vector)->count; \
        while (low_ < high_) { \
            size_t middle_ = low_ + (high_ - low_) / 2; \
            if ((vector)->items[middle_].field <= (key)) \
                low_ = middle_ + 1; \
            else \
                high_ = middle_; \
        } \
        low_; \
    })

/*
 * A growable array of any type. All zeroes is an empty vector. Growing moves the items, so a
 * pointer into a vector lasts only until the next push. The macros evaluate `vector` repeatedly.
 */
#pragma once

#include "base/common.h"

#define VECTOR(type) \
    struct { \
        type *items; \
        size_t count, capacity; \
    }

typedef VECTOR(uint32_t) u32_vector;
typedef VECTOR(uint64_t) u64_vector;
typedef VECTOR(const char *) string_vector; /* borrows its strings */

/* Takes the address of any vector, so it also serves as AUTO(vector_deinit). */
void vector_deinit(void *vector);

#define vector_reserve(vector, wanted) \
    ({ \
        size_t wanted_ = (wanted); \
        if (UNLIKELY(wanted_ > (vector)->capacity)) \
            (vector)->items = vector_grow((vector)->items, &(vector)->capacity, wanted_, \
                                          sizeof(__typeof__(*(vector)->items))); \
    })

/* Appends a value, which may be a compound literal, and gives its address. */
#define vector_push(vector, ...) \
    ({ \
        __typeof__(*(vector)->items) pushed_ = (__VA_ARGS__); \
        vector_reserve(vector, (vector)->count + 1); \
        (vector)->items[(vector)->count] = pushed_; \
        &(vector)->items[(vector)->count++]; \
    })

/* Appends the items of another vector of the same type. */
#define vector_append(vector, other) \
    ({ \
        vector_reserve(vector, (vector)->count + (other)->count); \
        if ((other)->count) \
            __builtin_memcpy((vector)->items + (vector)->count, (other)->items, \
                             (other)->count * sizeof(__typeof__(*(vector)->items))); \
        (vector)->count += (other)->count; \
    })

/* These two move all the items that come after `index`. */
#define vector_insert(vector, index, ...) \
    ({ \
        size_t index_ = (index); \
        __typeof__(*(vector)->items) inserted_ = *vector_push(vector, __VA_ARGS__); \
        __builtin_memmove((vector)->items + index_ + 1, (vector)->items + index_, \
                          ((vector)->count - 1 - index_) * sizeof(inserted_)); \
        (vector)->items[index_] = inserted_; \
    })
#define vector_remove(vector, index) \
    ({ \
        size_t index_ = (index); \
        __builtin_memmove((vector)->items + index_, (vector)->items + index_ + 1, \
                          (--(vector)->count - index_) * sizeof(__typeof__(*(vector)->items))); \
    })

/* Sets the count. Items beyond the old count are zeroed. */
#define vector_resize(vector, wanted) \
    vector_resize_items((vector), (wanted), sizeof(__typeof__(*(vector)->items)))

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_sort(vector, compare) \
    ((vector)->count > 1 \
         ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare) \
         : (void)0)

/* Declares `item`, a pointer to each item in turn. The vector must not grow meanwhile. */
#define vector_for_each(item, vector) \
    for (__auto_type(item) = (vector)->items; \
         (vector)->count && (item) < (vector)->items + (vector)->count; (item)++)

static inline bool u64_vector_contains(const u64_vector *vector, uint64_t value)
{
    vector_for_each(item, vector)
        if (*item == value)
            return true;
    return false;
}

__attribute__((returns_nonnull)) void *vector_grow(void *items, size_t *capacity, size_t wanted,
                                                   size_t item_size);
void vector_resize_items(void *vector, size_t count, size_t item_size);

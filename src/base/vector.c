#include "base/vector.h"

#include "base/memory.h"
#include <string.h>

/* Every vector has this layout. It is reached by memcpy, which may alias any type. */
typedef VECTOR(char) any_vector;

void vector_deinit(void *vector)
{
    any_vector any;
    memcpy(&any, vector, sizeof(any));
    free(any.items);
    memset(vector, 0, sizeof(any));
}

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    *capacity = MAX(MAX(wanted, *capacity * 2), (size_t)8);
    return memory_resize(items, *capacity, item_size);
}

void vector_resize_items(void *vector, size_t count, size_t item_size)
{
    any_vector any;
    memcpy(&any, vector, sizeof(any));
    if (count > any.capacity)
        any.items = vector_grow(any.items, &any.capacity, count, item_size);
    if (count > any.count)
        memset(any.items + any.count * item_size, 0, (count - any.count) * item_size);
    any.count = count;
    memcpy(vector, &any, sizeof(any));
}

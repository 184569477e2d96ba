#include "base/sorted.h"

#include "base/memory.h"
#include <string.h>

struct key {
    uint64_t address;
    size_t item;
};

/* One pass of a radix sort, on the byte at `shift`. */
static void distribute(const struct key *from, struct key *to, size_t count, unsigned shift)
{
    size_t starts[257] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].address >> shift & 255) + 1]++;
    for (size_t i = 1; i < 256; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[from[i].address >> shift & 255]++] = from[i];
}

void sort_by_address(void *items, size_t count, size_t item_size, size_t field_offset)
{
    if (count < 2)
        return;
    char *bytes = items;
    AUTO_FREE struct key *keys = memory_resize(NULL, 2 * count, sizeof(*keys));
    uint64_t varying = 0;
    bool in_order = true;
    for (size_t i = 0; i < count; i++) {
        keys[i].item = i;
        memcpy(&keys[i].address, bytes + i * item_size + field_offset, sizeof(uint64_t));
        varying |= keys[i].address ^ keys[0].address;
        in_order &= !i || keys[i - 1].address <= keys[i].address;
    }
    if (in_order)
        return;

    struct key *sorted = keys, *spare = keys + count;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(varying >> shift & 255))
            continue;
        distribute(sorted, spare, count, shift);
        struct key *emptied = sorted;
        sorted = spare;
        spare = emptied;
    }
    AUTO_FREE char *original = memory_copy(items, count * item_size);
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + i * item_size, original + sorted[i].item * item_size, item_size);
}

int compare_u32(const void *first, const void *second)
{
    return COMPARE(*(const uint32_t *)first, *(const uint32_t *)second);
}

int compare_u64(const void *first, const void *second)
{
    return COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

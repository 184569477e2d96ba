#include "base/hash.h"

#include "base/memory.h"
#include <string.h>

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    uint64_t hash = size;
    uint64_t word;
    for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
        memcpy(&word, next, sizeof(word));
        hash = hash_pair(hash, word);
    }
    word = 0;
    if (size)
        memcpy(&word, next, size);
    return hash_pair(hash, word);
}

void hash_index_deinit(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}

static void place(struct hash_slot *slots, size_t capacity, struct hash_slot slot)
{
    size_t position = slot.hash;
    while (slots[position & (capacity - 1)].row_plus_one)
        position++;
    slots[position & (capacity - 1)] = slot;
}

void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t row)
{
    if (index->count * 3 >= index->capacity * 2) {
        size_t capacity = index->capacity ? index->capacity * 2 : 16;
        struct hash_slot *slots = memory_allocate_table(capacity, sizeof(*slots));
        for (size_t i = 0; i < index->capacity; i++)
            if (index->slots[i].row_plus_one)
                place(slots, capacity, index->slots[i]);
        free(index->slots);
        index->slots = slots;
        index->capacity = capacity;
    }
    place(index->slots, index->capacity, (struct hash_slot){(uint32_t)hash, row + 1});
    index->count++;
}

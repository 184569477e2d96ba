/*
 * Hash functions, and an index that finds rows of some array by their hash. The index holds only
 * row numbers, so the caller compares the rows:
 *
 *     struct hash_probe probe = hash_index_probe(&index, hash);
 *     while (hash_probe_next(&probe))
 *         if (equal(&rows[probe.row], wanted))
 *             return probe.row;
 *     hash_index_add(&index, hash, new_row);
 */
#pragma once

#include "base/common.h"

static inline uint64_t hash_number(uint64_t number)
{
    number = (number ^ (number >> 32)) * 0x9e3779b97f4a7c15U;
    number = (number ^ (number >> 29)) * 0xbf58476d1ce4e5b9U;
    return number ^ (number >> 32);
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return hash_number(first * 0xd6e8feb86659fd93U + second);
}

uint64_t hash_bytes(const void *bytes, size_t size);

struct hash_slot {
    uint32_t hash;
    uint32_t row_plus_one; /* 0 in a free slot */
};

/* All zeroes is an empty index. */
struct hash_index {
    struct hash_slot *slots;
    size_t count, capacity;
};

struct hash_probe {
    const struct hash_index *index;
    uint32_t hash, position;
    uint32_t row; /* a candidate, once hash_probe_next() has returned true */
};

void hash_index_deinit(struct hash_index *index);
void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t row);

static inline struct hash_probe hash_index_probe(const struct hash_index *index, uint64_t hash)
{
    return (struct hash_probe){.index = index, .hash = (uint32_t)hash, .position = (uint32_t)hash};
}

static inline bool hash_probe_next(struct hash_probe *probe)
{
    while (probe->index->capacity) {
        struct hash_slot slot =
            probe->index->slots[probe->position++ & (probe->index->capacity - 1)];
        if (!slot.row_plus_one)
            break;
        if (slot.hash == probe->hash) {
            probe->row = slot.row_plus_one - 1;
            return true;
        }
    }
    return false;
}

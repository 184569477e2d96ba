/* A hash map from any 64-bit key to a number or a pointer. All zeroes is an empty map. */
#pragma once

#include "base/hash.h"

struct map_entry {
    uint64_t key;
    union {
        uint64_t value;
        void *pointer;
    };
};

struct map {
    /* `capacity` slots in which key 0 means free, then one more for the real key 0. */
    struct map_entry *entries;
    size_t count, capacity;
    bool has_zero;
};

void map_deinit(struct map *map);
/* Replaces what `map` holds. */
void map_copy(struct map *map, const struct map *original);

/* A key made of two ids. */
static inline uint64_t map_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* NULL if absent. An entry's address lasts until the next insertion or removal. */
static inline struct map_entry *map_find(const struct map *map, uint64_t key)
{
    if (UNLIKELY(!key || !map->count))
        return !key && map->has_zero ? &map->entries[map->capacity] : NULL;
    for (size_t position = hash_number(key);; position++) {
        struct map_entry *entry = &map->entries[position & (map->capacity - 1)];
        if (entry->key == key)
            return entry;
        if (!entry->key)
            return NULL;
    }
}

/* Adds a key that is known to be absent, with the value 0. */
__attribute__((returns_nonnull)) struct map_entry *map_add(struct map *map, uint64_t key);

/* Finds the key, or adds it with the value 0: map_at(&counts, key)->value++; */
static inline struct map_entry *map_at(struct map *map, uint64_t key)
{
    struct map_entry *entry = map_find(map, key);
    return LIKELY(entry) ? entry : map_add(map, key);
}

/* The key's value, or 0. */
static inline uint64_t map_value(const struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_find(map, key);
    return entry ? entry->value : 0;
}

/* The key's pointer, or NULL. */
static inline void *map_pointer(const struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_find(map, key);
    return entry ? entry->pointer : NULL;
}

bool map_remove(struct map *map, uint64_t key);
void map_clear(struct map *map);

/* Declares `entry`, each entry in no order. Keys must not be added or removed meanwhile. */
#define map_for_each(entry, map) \
    for (struct map_entry * (entry) = map_next(map, NULL); (entry); (entry) = map_next(map, entry))

struct map_entry *map_next(const struct map *map, const struct map_entry *previous);

#include "base/map.h"

#include "base/memory.h"
#include <string.h>

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

void map_copy(struct map *map, const struct map *original)
{
    free(map->entries);
    *map = *original;
    if (map->entries)
        map->entries = memory_copy(map->entries, (map->capacity + 1) * sizeof(*map->entries));
}

static struct map_entry *free_slot(struct map_entry *entries, size_t capacity, uint64_t key)
{
    size_t position = hash_number(key);
    while (entries[position & (capacity - 1)].key)
        position++;
    return &entries[position & (capacity - 1)];
}

static void grow(struct map *map)
{
    size_t capacity = map->capacity ? map->capacity * 2 : 16;
    struct map_entry *entries = memory_allocate_table(capacity + 1, sizeof(*entries));
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key)
            *free_slot(entries, capacity, map->entries[i].key) = map->entries[i];
    if (map->has_zero)
        entries[capacity] = map->entries[map->capacity];
    free(map->entries);
    map->entries = entries;
    map->capacity = capacity;
}

struct map_entry *map_add(struct map *map, uint64_t key)
{
    if (map->count * 3 >= map->capacity * 2)
        grow(map);
    struct map_entry *entry =
        key ? free_slot(map->entries, map->capacity, key) : &map->entries[map->capacity];
    *entry = (struct map_entry){.key = key};
    map->has_zero |= !key;
    map->count++;
    return entry;
}

bool map_remove(struct map *map, uint64_t key)
{
    struct map_entry *entry = map_find(map, key);
    if (!entry)
        return false;
    map->count--;
    if (!key) {
        map->has_zero = false;
        return true;
    }
    /* Later entries of the same run move into the hole, unless that is before their home. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(entry - map->entries);
    for (size_t next = (hole + 1) & mask; map->entries[next].key; next = (next + 1) & mask) {
        size_t home = hash_number(map->entries[next].key) & mask;
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].key = 0;
    return true;
}

void map_clear(struct map *map)
{
    if (map->count)
        memset(map->entries, 0, map->capacity * sizeof(*map->entries));
    map->count = 0;
    map->has_zero = false;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
    size_t position = previous ? (size_t)(previous - map->entries) + 1 : 0;
    for (; position < map->capacity; position++)
        if (map->entries[position].key)
            return &map->entries[position];
    return position == map->capacity && map->has_zero ? &map->entries[position] : NULL;
}

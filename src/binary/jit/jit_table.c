#include "binary/jit/jit_table.h"

#include <string.h>

enum {
    SMALLEST_SHIFT = 8,
    LARGEST_SHIFT = 32,
    SHIFT_STEP = 4,
    ENTRY_LIMIT = 1 << 22,
    LINE_LIMIT = 1 << 24,
    TEXT_LIMIT = 1 << 28,
};

#define FIRST_ALIAS (UINT64_C(1) << 62) /* not a canonical address */

void jit_table_deinit(struct jit_table *table)
{
    vector_deinit(&table->entries);
    vector_deinit(&table->lines);
    buffer_deinit(&table->text);
    hash_index_deinit(&table->text_index);
    map_deinit(&table->buckets);
    vector_deinit(&table->links);
}

uint32_t jit_table_intern(struct jit_table *table, const char *text, size_t size)
{
    size = strnlen(text, size);
    uint64_t hash = hash_bytes(text, size);
    struct hash_probe probe = hash_index_probe(&table->text_index, hash);
    while (hash_probe_next(&probe)) {
        const char *known = jit_table_text(table, probe.row);
        if (!strncmp(known, text, size) && !known[size])
            return probe.row;
    }
    uint32_t offset = (uint32_t)table->text.size;
    buffer_append(&table->text, text, size);
    buffer_append_byte(&table->text, 0);
    hash_index_add(&table->text_index, hash, offset);
    table->full |= table->text.size > TEXT_LIMIT;
    return offset;
}

static uint64_t bucket_key(uint64_t address, unsigned shift)
{
    return address >> shift << SMALLEST_SHIFT | shift;
}

static void link_last_entry(struct jit_table *table, uint64_t key)
{
    struct map_entry *bucket = map_at(&table->buckets, key);
    vector_push(&table->links,
                (struct jit_link){(uint32_t)table->entries.count - 1, (uint32_t)bucket->value});
    bucket->value = table->links.count;
}

void jit_table_add(struct jit_table *table, const struct jit_entry *entry)
{
    table->full |= table->entries.count >= ENTRY_LIMIT || table->lines.count >= LINE_LIMIT;
    if (table->full || !entry->size || entry->size > UINT32_MAX || entry->size > ~entry->address)
        return;
    unsigned shift = SMALLEST_SHIFT;
    while (entry->size > UINT64_C(1) << shift)
        shift += SHIFT_STEP;
    vector_push(&table->entries, *entry);
    uint64_t first = bucket_key(entry->address, shift);
    uint64_t last = bucket_key(entry->address + entry->size - 1, shift);
    link_last_entry(table, first);
    if (last != first)
        link_last_entry(table, last);
}

struct jit_match jit_table_find(const struct jit_table *table, uint64_t address, uint64_t time)
{
    struct jit_match match = {0};
    for (unsigned shift = SMALLEST_SHIFT; shift <= LARGEST_SHIFT; shift += SHIFT_STEP) {
        uint64_t link = map_value(&table->buckets, bucket_key(address, shift));
        for (; link; link = table->links.items[link - 1].next) {
            const struct jit_entry *entry =
                &table->entries.items[table->links.items[link - 1].entry];
            if (address - entry->address >= entry->size)
                continue;
            if (!match.first || entry < match.first)
                match.first = entry;
            if (entry->time <= time && (!match.current || entry > match.current))
                match.current = entry;
        }
    }
    if (!match.current)
        match.current = match.first;
    return match;
}

uint64_t jit_table_alias(const struct jit_table *table, uint64_t address)
{
    struct jit_match match = jit_table_find(table, address, UINT64_MAX);
    if (!jit_match_is_replaced(match))
        return address;
    uint64_t index = (uint64_t)(match.current - table->entries.items);
    return FIRST_ALIAS + (index << LARGEST_SHIFT) + (address - match.current->address);
}

bool jit_table_resolve(const struct jit_table *table, uint64_t address, struct jit_entry *entry)
{
    uint64_t index = (address - FIRST_ALIAS) >> LARGEST_SHIFT;
    if (index < table->entries.count) {
        *entry = table->entries.items[index];
        uint64_t offset = (uint32_t)address;
        if (offset < entry->size) {
            entry->address = address - offset;
            return true;
        }
    }
    const struct jit_entry *first = jit_table_find(table, address, 0).first;
    if (first)
        *entry = *first;
    return first;
}

const struct jit_line *jit_table_line(const struct jit_table *table, const struct jit_entry *entry,
                                      uint64_t address)
{
    const struct jit_line *best = NULL;
    for (uint32_t i = 0; i < entry->line_count; i++) {
        const struct jit_line *line = &table->lines.items[entry->first_line + i];
        if (line->offset <= address - entry->address && (!best || line->offset >= best->offset))
            best = line;
    }
    return best;
}

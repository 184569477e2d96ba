#include "binary/dwarf/unit_index.h"

#include "base/memory.h"
#include "binary/dwarf/containers.h"
#include "binary/dwarf/entries.h"
#include "binary/dwarf/lines.h"
#include "binary/dwarf/ranges.h"
#include "binary/dwarf/scopes.h"
#include "binary/search/debug_file.h"
#include <dwarf.h>

enum {
    FIRST_ALLOWANCE = 1 << 16
};

static void destroy(void *data)
{
    struct dwarf *dwarf = data;
    while (dwarf->files.count) {
        struct dwarf_file *file = *vector_last(&dwarf->files);
        vector_for_each(unit, &file->units) {
            line_table_destroy(unit->lines);
            scope_table_destroy(unit->scopes);
            container_table_destroy(unit->containers);
        }
        dwarf_close_units(file);
        dwarf_drop_last_file(dwarf);
    }
    vector_deinit(&dwarf->files);
    vector_deinit(&dwarf->compiled);
    vector_deinit(&dwarf->units_by_address);
    map_for_each(entry, &dwarf->functions)
        free(entry->pointer);
    map_deinit(&dwarf->functions);
    free(dwarf);
}

struct dwarf *dwarf_of(struct binary *binary)
{
    struct binary_cache *cache = binary_cache(binary, CACHE_DWARF);
    if (cache->destroy)
        return cache->data;
    cache->destroy = destroy;
    struct binary *holder = binary_debug_file(binary, SEARCHED_SERVERS);
    if (!binary_has_dwarf(holder))
        return NULL;
    struct dwarf *dwarf = cache->data = MEMORY_NEW(struct dwarf);
    dwarf->binary = binary;
    dwarf->allowance = FIRST_ALLOWANCE;
    dwarf->main = dwarf_add_file(dwarf, holder, false);
    vector_for_each(unit, &dwarf->main->units)
        if (unit->type != DW_UT_partial)
            vector_push(&dwarf->compiled, unit);
    return dwarf;
}

/* .debug_aranges spares reading each unit's root, but it need not list every unit. */
static void read_listed_ranges(struct dwarf *dwarf, struct map *unlisted, layer_vector *layers)
{
    struct cursor cursor = dwarf_cursor(dwarf->main, DWARF_ARANGES, 0);
    while (cursor_remaining(&cursor)) {
        const uint8_t *first = cursor.next;
        uint8_t offset_size = 0;
        struct cursor set = dwarf_take_unit(&cursor, &offset_size);
        uint16_t version = cursor_u16(&set);
        uint64_t offset = cursor_number(&set, offset_size);
        size_t address_size = cursor_u8(&set), segment_size = cursor_u8(&set);
        if (set.failed || version != 2 || !address_size || address_size > 8 || segment_size ||
            !map_find(unlisted, offset))
            continue;
        uint32_t index = (uint32_t)map_value(unlisted, offset);
        map_remove(unlisted, offset);
        size_t header_size = (size_t)(set.next - first);
        cursor_bytes(&set, roundup(header_size, 2 * address_size) - header_size);
        while (cursor_remaining(&set)) {
            struct layer layer = {.range.start = cursor_number(&set, address_size), .value = index};
            layer.range.end = layer.range.start + cursor_number(&set, address_size);
            if (dwarf_is_live(dwarf, layer.range))
                vector_push(layers, layer);
        }
    }
}

static void index_units(struct dwarf *dwarf)
{
    AUTO(vector_deinit) layer_vector layers = {0};
    AUTO(map_deinit) struct map unlisted = {0}; /* offset -> index */
    for (size_t i = 0; i < dwarf->compiled.count; i++)
        map_add(&unlisted, dwarf->compiled.items[i]->offset)->value = i;
    read_listed_ranges(dwarf, &unlisted, &layers);
    map_for_each(remaining, &unlisted) {
        struct dwarf_unit *unit = dwarf->compiled.items[remaining->value];
        struct entry root;
        if (dwarf_unit_open(unit) && entry_read_at(unit, unit->root_offset, &root))
            ranges_read(&root, (uint32_t)remaining->value, &layers);
    }
    /* Units that share an inline function may all claim the copy that was kept: the first's. */
    layers_flatten(&layers, LOWEST_VALUE_WINS, &dwarf->units_by_address);
    dwarf->has_unit_index = true;
}

struct dwarf_unit *dwarf_unit_at(struct dwarf *dwarf, uint64_t address,
                                 struct address_range *extent)
{
    if (!dwarf->has_unit_index)
        index_units(dwarf);
    uint32_t index = boundaries_find(&dwarf->units_by_address, address, extent);
    return index == NO_LAYER ? NULL : dwarf->compiled.items[index];
}

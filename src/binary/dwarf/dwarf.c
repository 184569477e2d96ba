/* Files, their sections and their units, and which unit has the code at an address. */
#include "binary/dwarf/dwarf.h"

#include "base/memory.h"
#include "binary/dwarf/entries.h"
#include "binary/dwarf/lines.h"
#include "binary/dwarf/ranges.h"
#include "binary/dwarf/scopes.h"
#include "binary/symbols/symbols.h"
#include <dwarf.h>
#include <stdio.h>

enum {
    FIRST_ALLOWANCE = 1 << 16,
    ALLOWANCE_PER_BYTE = 4,
    LONGEST_PADDING = 3
};

const struct section *dwarf_section(struct dwarf_file *file, enum dwarf_section which)
{
    static const char *const names[DWARF_SECTION_COUNT] = {
        "info", "abbrev", "str",      "line_str", "str_offsets",
        "addr", "ranges", "rnglists", "line",     "aranges"};
    struct section *section = &file->sections[which];
    if (UNLIKELY(!(file->sections_read >> which & 1))) {
        file->sections_read |= 1U << which;
        char name[32];
        snprintf(name, sizeof(name), ".debug_%s%s", names[which], file->is_split ? ".dwo" : "");
        binary_own_section(file->binary, name, section);
        file->dwarf->allowance += ALLOWANCE_PER_BYTE * section->size;
    }
    return section;
}

void dwarf_damaged(struct dwarf *dwarf)
{
    binary_warn(dwarf->binary,
                "part of the debug information of %s is damaged or of an unknown form, so some "
                "code is named by symbol alone",
                dwarf->binary->info.path);
}

bool dwarf_allow(struct dwarf *dwarf)
{
    if (UNLIKELY(!dwarf->allowance)) {
        dwarf_damaged(dwarf);
        return false;
    }
    dwarf->allowance--;
    return true;
}

struct cursor dwarf_take_unit(struct cursor *cursor, uint8_t *offset_size)
{
    uint64_t length = cursor_u32(cursor);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return cursor_split(cursor, length == UINT32_MAX ? cursor_u64(cursor) : length);
}

static bool read_unit_header(struct cursor *body, struct dwarf_unit *unit)
{
    uint16_t version = cursor_u16(body);
    unit->version = (uint8_t)version;
    unit->type = DW_UT_compile;
    if (version >= 5) {
        unit->type = cursor_u8(body);
        unit->address_size = cursor_u8(body);
    }
    unit->abbreviations_offset = cursor_number(body, unit->offset_size);
    if (version < 5)
        unit->address_size = cursor_u8(body);
    if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
        unit->split_id = cursor_u64(body);
    return !body->failed && version >= 2 && version <= 5 && unit->address_size >= 2 &&
           unit->address_size <= 8;
}

struct dwarf_file *dwarf_add_file(struct dwarf *dwarf, struct binary *binary, bool is_split)
{
    struct dwarf_file *file = MEMORY_NEW(struct dwarf_file);
    *file = (struct dwarf_file){.dwarf = dwarf, .binary = binary, .is_split = is_split};
    vector_push(&dwarf->files, file);
    struct cursor cursor = dwarf_cursor(file, DWARF_INFO, 0);
    for (const uint8_t *first = cursor.next; cursor_remaining(&cursor);) {
        struct dwarf_unit unit = {.file = file, .offset = (uint64_t)(cursor.next - first)};
        struct cursor body = dwarf_take_unit(&cursor, &unit.offset_size);
        if (!body.failed && !cursor_remaining(&body))
            continue; /* padding */
        if (!read_unit_header(&body, &unit)) {
            dwarf_damaged(dwarf);
        } else if (unit.type != DW_UT_type && unit.type != DW_UT_split_type) {
            unit.root_offset = (uint64_t)(body.next - first);
            unit.end = (uint64_t)(body.end - first);
            vector_push(&file->units, unit);
        }
    }
    return file;
}

struct dwarf *dwarf_of(struct binary *binary)
{
    if (binary->tried_dwarf)
        return binary->dwarf;
    binary->tried_dwarf = true;
    struct binary *holder = binary_debug_file(binary, SEARCHED_SERVERS);
    if (!binary_has_dwarf(holder))
        return NULL;
    struct dwarf *dwarf = binary->dwarf = MEMORY_NEW(struct dwarf);
    dwarf->binary = binary;
    dwarf->allowance = FIRST_ALLOWANCE;
    dwarf->main = dwarf_add_file(dwarf, holder, false);
    vector_for_each(unit, &dwarf->main->units)
        if (unit->type != DW_UT_partial)
            vector_push(&dwarf->compiled, unit);
    return dwarf;
}

static void file_destroy(struct dwarf_file *file)
{
    vector_for_each(unit, &file->units) {
        line_table_destroy(unit->lines);
        scope_table_destroy(unit->scopes);
    }
    vector_deinit(&file->units);
    map_for_each(entry, &file->abbreviations)
        abbreviations_destroy(entry->pointer);
    map_deinit(&file->abbreviations);
    if (file != file->dwarf->main)
        binary_destroy(file->binary);
    free(file);
}

void dwarf_drop_last_file(struct dwarf *dwarf)
{
    file_destroy(dwarf->files.items[--dwarf->files.count]);
}

void dwarf_destroy(struct dwarf *dwarf)
{
    if (!dwarf)
        return;
    while (dwarf->files.count)
        dwarf_drop_last_file(dwarf);
    vector_deinit(&dwarf->files);
    vector_deinit(&dwarf->compiled);
    vector_deinit(&dwarf->units_by_address);
    map_for_each(entry, &dwarf->functions)
        free(entry->pointer);
    map_deinit(&dwarf->functions);
    free(dwarf);
}

/* Linkers move the code that they drop to address 0, where firmware may have real code too. */
static bool is_real_code_at_zero(struct binary *binary, uint64_t end)
{
    const struct symbol *last = binary_function_at(binary, end - 1);
    return last && last->address + last->size - end <= LONGEST_PADDING &&
           binary_function_at(binary, 0);
}

bool dwarf_is_live(struct dwarf *dwarf, struct address_range range)
{
    if (range.start >= range.end)
        return false;
    if ((range.start < dwarf->known_code.start || range.start >= dwarf->known_code.end) &&
        !binary_code_section(dwarf->binary, range.start, &dwarf->known_code))
        return false;
    return range.start || is_real_code_at_zero(dwarf->binary, range.end);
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

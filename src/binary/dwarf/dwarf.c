/* Files, their sections and the headers of their units. */
#include "binary/dwarf/dwarf.h"

#include "base/memory.h"
#include "binary/symbols/symbols.h"
#include <dwarf.h>
#include <stdio.h>

enum {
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
        binary_section(file->binary, name, section);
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

void dwarf_drop_last_file(struct dwarf *dwarf)
{
    struct dwarf_file *file = dwarf->files.items[--dwarf->files.count];
    vector_deinit(&file->units);
    if (file != dwarf->main)
        binary_destroy(file->binary);
    free(file);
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

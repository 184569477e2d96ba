#include "binary/dwarf/split_units.h"

#include "base/file.h"
#include "base/memory.h"
#include "binary/dwarf/entries.h"
#include "binary/search/binaries.h"
#include "binary/search/debug_file.h"
#include <string.h>

/* The columns of a package's index. Versions 2 and 5 agree on all but the last. */
enum {
    COLUMN_INFO = 1,
    COLUMN_ABBREV = 3,
    COLUMN_STR_OFFSETS = 6,
    COLUMN_RNGLISTS = 8
};

static struct dwarf_file *package_of(struct dwarf *dwarf)
{
    if (dwarf->sought_package)
        return dwarf->package;
    dwarf->sought_package = true;
    struct binaries *binaries = dwarf->binary->owner;
    const char *path = dwarf->binary->info.path;
    struct binary *found = NULL;
    vector_for_each(folder, &binaries_options(binaries)->symbol_directories)
        if (!found)
            found = debug_file_open(binaries, "", "%s/%s.dwp", *folder, file_base_name(path));
    if (!found)
        found = debug_file_open(binaries, "", "%s.dwp", path);
    if (found)
        dwarf->package = dwarf_add_file(dwarf, found, true);
    return dwarf->package;
}

static uint64_t number_at(struct cursor table, uint64_t index, size_t size)
{
    cursor_bytes(&table, index * size);
    return cursor_number(&table, size);
}

/* The index is a hash table of unit ids, then each unit's offset in each section. */
static bool read_package_row(struct dwarf_file *package, uint64_t id, uint64_t *offsets)
{
    struct section section;
    binary_section(package->binary, ".debug_cu_index", &section);
    struct cursor cursor = binary_cursor(package->binary, &section, 4);
    uint64_t columns = cursor_u32(&cursor);
    cursor_u32(&cursor);
    uint64_t slots = cursor_u32(&cursor), row = 0;
    struct cursor ids = cursor_split(&cursor, slots * 8), rows = cursor_split(&cursor, slots * 4);
    for (uint64_t probe = 0; probe < slots && !cursor.failed; probe++) {
        uint64_t slot = (id + probe * (id >> 32 | 1)) & (slots - 1);
        row = number_at(rows, slot, 4);
        if (!row || number_at(ids, slot, 8) == id)
            break;
    }
    for (uint64_t i = 0; i < MIN(columns, COLUMN_RNGLISTS); i++) {
        uint64_t column = number_at(cursor, i, 4);
        if (column <= COLUMN_RNGLISTS)
            offsets[column] = number_at(cursor, row * columns + i, 4);
    }
    return row;
}

static struct dwarf_unit *find_in_package(struct dwarf *dwarf, uint64_t id)
{
    struct dwarf_file *package = package_of(dwarf);
    uint64_t offsets[COLUMN_RNGLISTS + 1] = {0};
    if (!package || !read_package_row(package, id, offsets))
        return NULL;
    size_t below = COUNT_AT_OR_BELOW(&package->units, offset, offsets[COLUMN_INFO]);
    struct dwarf_unit *unit = below ? &package->units.items[below - 1] : NULL;
    if (!unit || unit->opened)
        return NULL;
    unit->abbreviations_offset += offsets[COLUMN_ABBREV];
    unit->strings_base = offsets[COLUMN_STR_OFFSETS];
    unit->range_lists_base = offsets[COLUMN_RNGLISTS];
    return dwarf_unit_open(unit) && unit->split_id == id ? unit : NULL;
}

static struct dwarf_unit *find_in_file(struct dwarf *dwarf, uint64_t id, const char *folder,
                                       const char *name)
{
    struct binary *found = debug_file_open(dwarf->binary->owner, "", "%s/%s", folder, name);
    if (!found)
        return NULL;
    struct dwarf_file *file = dwarf_add_file(dwarf, found, true);
    vector_for_each(unit, &file->units)
        if (dwarf_unit_open(unit) && unit->split_id == id)
            return unit;
    dwarf_close_units(file);
    dwarf_drop_last_file(dwarf);
    return NULL;
}

static struct dwarf_unit *find_split_unit(const struct dwarf_unit *skeleton)
{
    struct dwarf *dwarf = skeleton->file->dwarf;
    const char *name = skeleton->split_name, *built_in = skeleton->folder ? skeleton->folder : ".";
    uint64_t id = skeleton->split_id;
    AUTO_FREE char *beside = file_folder(dwarf->binary->info.path);
    struct dwarf_unit *unit = find_in_package(dwarf, id);
    unit = unit ? unit : find_in_file(dwarf, id, *name == '/' ? "" : built_in, name);
    unit = unit ? unit : find_in_file(dwarf, id, beside, name);
    unit = unit ? unit : find_in_file(dwarf, id, beside, file_base_name(name));
    vector_for_each(folder, &binaries_options(dwarf->binary->owner)->symbol_directories) {
        unit = unit ? unit : find_in_file(dwarf, id, *folder, name);
        unit = unit ? unit : find_in_file(dwarf, id, *folder, file_base_name(name));
    }
    return unit;
}

struct dwarf_unit *dwarf_full_unit(struct dwarf_unit *unit)
{
    if (unit->split_name && !unit->sought_split) {
        unit->sought_split = true;
        unit->split = find_split_unit(unit);
        struct binary *binary = unit->file->dwarf->binary;
        if (unit->split)
            unit->split->skeleton = unit;
        else
            binary_warn(binary, "%s lacks some inlined frames: %s is missing or from another build",
                        binary->info.path, unit->split_name);
    }
    return unit->split ? unit->split : unit;
}

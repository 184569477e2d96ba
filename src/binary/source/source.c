#include "binary/source/source.h"

#include "binary/dwarf/entries.h"
#include "binary/dwarf/lines.h"
#include "binary/dwarf/scopes.h"
#include "binary/dwarf/split_units.h"
#include "binary/dwarf/unit_index.h"
#include "binary/symbols/go_table.h"

bool binary_source_at(struct binary *binary, uint64_t address, struct source_place *place)
{
    place->extent = (struct address_range){0, UINT64_MAX};
    place->depth = 0;
    place->frames[0] = (struct source_frame){0};
    struct dwarf *dwarf = dwarf_of(binary);
    struct dwarf_unit *unit = dwarf ? dwarf_unit_at(dwarf, address, &place->extent) : NULL;
    if (unit && dwarf_unit_open(unit)) {
        place->depth = lines_find(unit, address, &place->frames[0], &place->extent);
        scopes_find(dwarf_full_unit(unit), address, place);
    } else if (!dwarf && go_table_of(binary)) {
        go_table_source_at(go_table_of(binary), address, place);
    }
    return place->depth;
}

size_t binary_unit_count(struct binary *binary)
{
    const struct dwarf *dwarf = dwarf_of(binary);
    return dwarf ? dwarf->compiled.count : 0;
}

/* NULL if it cannot be read. */
static struct dwarf_unit *open_unit(struct binary *binary, size_t number)
{
    struct dwarf_unit *unit = dwarf_of(binary)->compiled.items[number];
    return dwarf_unit_open(unit) ? unit : NULL;
}

const struct source_file *binary_unit_files(struct binary *binary, size_t number, size_t *count)
{
    struct dwarf_unit *unit = open_unit(binary, number);
    *count = 0;
    return unit ? lines_all_files(unit, count) : NULL;
}

void binary_unit_lines(struct binary *binary, size_t number, source_line_vector *lines)
{
    struct dwarf_unit *unit = open_unit(binary, number);
    if (unit)
        lines_list(unit, lines);
}

void binary_unit_functions(struct binary *binary, size_t number, source_instance_vector *instances)
{
    struct dwarf_unit *unit = open_unit(binary, number);
    if (unit)
        scopes_list(dwarf_full_unit(unit), instances);
}

#include "binary/source/source.h"

#include "binary/dwarf/entries.h"
#include "binary/dwarf/lines.h"
#include "binary/dwarf/optimisation.h"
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

void binary_read_unit(struct binary *binary, size_t number, struct source_unit *contents)
{
    *contents = (struct source_unit){0};
    struct dwarf_unit *unit = open_unit(binary, number);
    if (!unit)
        return;
    lines_list(unit, &contents->lines, &contents->dropped_lines);
    scopes_list(dwarf_full_unit(unit), &contents->instances);
    contents->optimised = unit_is_optimised(dwarf_full_unit(unit));
}

static int compare_copies(const void *first, const void *second)
{
    const struct source_instance *a = first, *b = second;
    return a->copy != b->copy ? COMPARE(a->copy, b->copy) : COMPARE(a->range.start, b->range.start);
}

/* The table does not tell apart two calls of one function on one line. */
static void add_go_instances(const struct source_place *place, struct address_range range,
                             struct map *copies, source_instance_vector *instances)
{
    struct source_instance instance = {0};
    for (size_t depth = place->depth; depth--;) {
        const struct source_frame *frame = &place->frames[depth];
        instance.function = frame->function;
        instance.range = range;
        instance.caller = instance.copy;
        uint64_t call = map_key(instance.caller, instance.call_line);
        struct map_entry *first = map_at(copies, hash_pair(call, (uintptr_t)frame->function));
        bool is_new = !first->value;
        instance.copy = is_new ? (uint32_t)copies->count : instances->items[first->value - 1].copy;
        instance.entry = is_new ? range.start : instances->items[first->value - 1].entry;
        vector_push(instances, instance);
        first->value = is_new ? instances->count : first->value;
        instance.call_file = frame->file;
        instance.call_line = frame->line;
    }
}

void binary_read_go_function(struct binary *binary, struct address_range function,
                             struct source_unit *contents)
{
    *contents = (struct source_unit){.optimised = true};
    AUTO(map_deinit) struct map copies = {0}; /* a call -> its first instance + 1 */
    struct source_place place;
    for (uint64_t address = function.start;
         address < function.end && binary_source_at(binary, address, &place);) {
        struct address_range range = {address,
                                      MAX(MIN(place.extent.end, function.end), address + 1)};
        vector_push(&contents->lines,
                    (struct source_line){range, place.frames[0].file, place.frames[0].line, true});
        add_go_instances(&place, range, &copies, &contents->instances);
        address = range.end;
    }
    vector_sort(&contents->instances, compare_copies);
}

void source_unit_deinit(struct source_unit *unit)
{
    vector_deinit(&unit->lines);
    vector_deinit(&unit->dropped_lines);
    vector_deinit(&unit->instances);
}

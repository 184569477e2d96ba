#include "binary/dwarf/scopes.h"

#include "base/memory.h"
#include "binary/dwarf/functions.h"
#include "binary/dwarf/lines.h"
#include "binary/dwarf/ranges.h"
#include <dwarf.h>

/* A function with code, or an inlined copy of one. Its name is looked up only on demand. */
struct function_scope {
    const struct source_function *function;
    uint64_t offset; /* of its entry */
    uint32_t caller; /* the scope that it was inlined into, or NO_LAYER */
    uint32_t call_file, call_line, call_discriminator;
};

struct scope_table {
    VECTOR(struct function_scope) scopes; /* each after its caller */
    boundary_vector innermost;
};

void scope_table_destroy(struct scope_table *table)
{
    if (!table)
        return;
    vector_deinit(&table->scopes);
    vector_deinit(&table->innermost);
    free(table);
}

/* Gives the new scope's index, or NO_LAYER if the entry has no live code. */
static uint32_t add_scope(struct scope_table *table, const struct entry *entry, uint64_t offset,
                          uint32_t caller, layer_vector *layers)
{
    uint32_t index = (uint32_t)table->scopes.count;
    size_t layer_count = layers->count;
    ranges_read(entry, index, layers);
    /* An inlined call with no code of its own may still lead to one that has some. */
    if (layers->count == layer_count && caller == NO_LAYER)
        return NO_LAYER;
    const struct form_value *file = &entry->values[ATTRIBUTE_CALL_FILE];
    vector_push(
        &table->scopes,
        (struct function_scope){.offset = offset,
                                .caller = caller,
                                .call_file = file->form ? (uint32_t)file->number : UINT32_MAX,
                                .call_line = (uint32_t)entry->values[ATTRIBUTE_CALL_LINE].number,
                                .call_discriminator =
                                    (uint32_t)entry->values[ATTRIBUTE_CALL_DISCRIMINATOR].number});
    return index;
}

/* Every entry is visited: a lambda's or a method's code can hide under any type or function. */
static void read_scopes(struct dwarf_unit *unit, struct scope_table *table, layer_vector *layers)
{
    AUTO(vector_deinit) u32_vector enclosing = {0};
    uint32_t current = NO_LAYER;
    struct cursor cursor = entry_cursor(unit, unit->root_offset);
    while (cursor_remaining(&cursor)) {
        uint64_t offset = unit->end - cursor_remaining(&cursor);
        const struct abbreviation *kind = entry_begin(unit, &cursor);
        if (!kind) {
            current = enclosing.count ? enclosing.items[--enclosing.count] : NO_LAYER;
            continue;
        }
        bool is_function = kind->tag == DW_TAG_subprogram;
        uint32_t scope = is_function ? NO_LAYER : current;
        if (is_function ? kind->has_code
                        : kind->tag == DW_TAG_inlined_subroutine && current != NO_LAYER) {
            struct entry entry;
            entry_read(unit, &cursor, kind, &entry);
            scope = add_scope(table, &entry, offset, scope, layers);
        } else {
            entry_skip(unit, &cursor, kind);
        }
        if (kind->has_children) {
            vector_push(&enclosing, current);
            current = scope;
        }
    }
    if (cursor.failed)
        dwarf_damaged(unit->file->dwarf);
}

static const struct source_function *function_of(struct dwarf_unit *unit,
                                                 struct function_scope *scope)
{
    if (!scope->function)
        scope->function = dwarf_function_at(unit, scope->offset);
    return scope->function;
}

void scopes_find(struct dwarf_unit *unit, uint64_t address, struct source_place *place)
{
    if (!unit->scopes) {
        AUTO(vector_deinit) layer_vector layers = {0};
        unit->scopes = MEMORY_NEW(struct scope_table);
        read_scopes(unit, unit->scopes, &layers);
        layers_flatten(&layers, HIGHEST_VALUE_WINS, &unit->scopes->innermost);
    }
    struct source_frame frame = place->frames[0];
    size_t depth = 0;
    for (uint32_t index = boundaries_find(&unit->scopes->innermost, address, &place->extent);
         index != NO_LAYER;) {
        struct function_scope *scope = &unit->scopes->scopes.items[index];
        frame.function = function_of(unit, scope);
        index = scope->caller;
        /* An inlined call without a name, as where a dwz file is missing, counts as its caller. */
        if (index == NO_LAYER || *frame.function->name) {
            if (depth == SOURCE_DEPTH_LIMIT) {
                binary_warn(unit->file->dwarf->binary,
                            "%s inlines more than %d deep: frames are left out",
                            unit->file->dwarf->binary->info.path, SOURCE_DEPTH_LIMIT);
                depth--;
            }
            place->frames[depth++] = frame;
            place->depth = depth;
        }
        if (index != NO_LAYER)
            frame = (struct source_frame){NULL, lines_file(unit, scope->call_file),
                                          scope->call_line, scope->call_discriminator};
    }
}

static uint64_t entry_address(struct dwarf_unit *unit, const struct function_scope *scope,
                              uint64_t first)
{
    struct entry entry;
    if (!entry_read_at(unit, scope->offset, &entry))
        return first;
    struct form_value value = entry.values[ATTRIBUTE_ENTRY_PC];
    return form_is_address(value) ? form_address(unit, value) : first + value.number;
}

void scopes_list(struct dwarf_unit *unit, source_instance_vector *instances)
{
    struct dwarf *dwarf = unit->file->dwarf;
    struct scope_table table = {0};
    AUTO(vector_deinit) layer_vector layers = {0};
    uint64_t allowance = dwarf->allowance; /* none of these ranges is kept */
    read_scopes(unit, &table, &layers);
    dwarf->allowance = MAX(allowance, dwarf->allowance);
    size_t next = 0;
    vector_for_each(scope, &table.scopes) {
        uint32_t index = (uint32_t)(scope - table.scopes.items);
        struct source_instance instance = {.function = function_of(unit, scope),
                                           .copy = index + 1,
                                           .caller =
                                               scope->caller == NO_LAYER ? 0 : scope->caller + 1,
                                           .call_file = lines_file(unit, scope->call_file),
                                           .call_line = scope->call_line};
        bool has_code = next < layers.count && layers.items[next].value == index;
        if (has_code)
            instance.entry = entry_address(unit, scope, layers.items[next].range.start);
        else
            vector_push(instances, instance);
        for (; next < layers.count && layers.items[next].value == index; next++)
            vector_push(instances, instance)->range = layers.items[next].range;
    }
    vector_deinit(&table.scopes);
}

/* A table's index catches up with its rows on first use, so reading a file costs no hashing until
 * something is added to it. */
#include "recording/model/intern.h"

#include "base/memory.h"
#include "recording/model/schema.h"
#include <string.h>

static uint64_t hash_row(const struct table_schema *schema, const void *row)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < schema->column_count; i++)
        hash = hash_pair(hash, column_get(&schema->columns[i], row));
    return hash;
}

static bool rows_equal(const struct table_schema *schema, const void *first, const void *second)
{
    for (size_t i = 0; i < schema->column_count; i++)
        if (column_get(&schema->columns[i], first) != column_get(&schema->columns[i], second))
            return false;
    return true;
}

uint32_t recording_intern_row(struct recording *recording, enum table table, const void *row)
{
    const struct table_schema *schema = schema_of(table);
    struct table_rows rows = schema_rows(recording, schema);
    struct hash_index *index = &recording->tables[table].interned;
    while (index->count < rows.count)
        hash_index_add(index, hash_row(schema, rows.bytes + index->count * schema->row_size),
                       (uint32_t)index->count);

    struct hash_probe probe = hash_index_probe(index, hash_row(schema, row));
    while (hash_probe_next(&probe))
        if (rows_equal(schema, rows.bytes + probe.row * schema->row_size, row))
            return probe.row;
    schema_resize(recording, schema, rows.count + 1);
    memcpy(schema_rows(recording, schema).bytes + rows.count * schema->row_size, row,
           schema->row_size);
    return (uint32_t)rows.count;
}

/* Locations and stacks are interned for every frame of every sample, so they skip the schema. */

static uint64_t hash_location(const struct location *location)
{
    return hash_pair(map_key(location->module, location->kind), location->address);
}

location_id recording_intern_location(struct recording *recording, module_id module,
                                      uint64_t address, enum location_kind kind)
{
    struct hash_index *index = &recording->tables[TABLE_LOCATIONS].interned;
    while (index->count < recording->locations.count)
        hash_index_add(index, hash_location(&recording->locations.items[index->count]),
                       (uint32_t)index->count);

    struct location wanted = {.module = module, .kind = (uint8_t)kind, .address = address};
    struct hash_probe probe = hash_index_probe(index, hash_location(&wanted));
    while (hash_probe_next(&probe)) {
        const struct location *row = &recording->locations.items[probe.row];
        if (probe.row && row->address == address && row->module == module && row->kind == kind)
            return probe.row;
    }
    vector_push(&recording->locations, wanted);
    return (location_id)recording->locations.count - 1;
}

static uint64_t hash_stack(struct stack stack)
{
    return hash_number(map_key(stack.caller, stack.location));
}

stack_id recording_intern_stack(struct recording *recording, stack_id caller, location_id location)
{
    struct table_state *state = &recording->tables[TABLE_STACKS];
    struct hash_index *index = &state->interned;
    while (index->count < recording->stacks.count)
        hash_index_add(index, hash_stack(recording->stacks.items[index->count]),
                       (uint32_t)index->count);

    struct stack wanted = {caller, location};
    struct hash_probe probe = hash_index_probe(index, hash_stack(wanted));
    while (hash_probe_next(&probe)) {
        const struct stack *row = &recording->stacks.items[probe.row];
        if (row->caller == caller && row->location == location)
            return (stack_id)(state->retired + probe.row);
    }
    vector_push(&recording->stacks, wanted);
    return (stack_id)(state->retired + recording->stacks.count - 1);
}

string_id recording_intern_bytes(struct recording *recording, const void *bytes, size_t size)
{
    if (!size)
        return 0;
    struct hash_index *index = &recording->tables[TABLE_STRINGS].interned;
    while (index->count < recording->strings.count) {
        const struct blob *row = &recording->strings.items[index->count];
        hash_index_add(index, hash_bytes(row->bytes, row->size), (uint32_t)index->count);
    }

    uint64_t hash = hash_bytes(bytes, size);
    struct hash_probe probe = hash_index_probe(index, hash);
    while (hash_probe_next(&probe)) {
        const struct blob *row = &recording->strings.items[probe.row];
        if (row->size == size && memcmp(row->bytes, bytes, size) == 0)
            return probe.row;
    }
    string_id id = (string_id)recording->strings.count;
    vector_push(&recording->strings, (struct blob){memory_copy(bytes, size), size});
    hash_index_add(index, hash, id);
    return id;
}

string_id recording_intern_string(struct recording *recording, const char *string)
{
    return string ? recording_intern_bytes(recording, string, strlen(string)) : 0;
}

module_id recording_intern_module(struct recording *recording, const struct module *module)
{
    return recording_intern_row(recording, TABLE_MODULES, module);
}

function_id recording_intern_function(struct recording *recording, const struct function *function)
{
    return recording_intern_row(recording, TABLE_FUNCTIONS, function);
}

frame_id recording_intern_frame(struct recording *recording, const struct frame *frame)
{
    return recording_intern_row(recording, TABLE_FRAMES, frame);
}

location_id recording_intern_named(struct recording *recording, module_id module, const char *name,
                                   enum function_flags flags)
{
    struct function function = {
        .name = recording_intern_string(recording, name), .module = module, .flags = flags};
    struct frame frame = {.function = recording_intern_function(recording, &function)};
    return recording_intern_location(recording, module, recording_intern_frame(recording, &frame),
                                     LOCATION_NAMED);
}

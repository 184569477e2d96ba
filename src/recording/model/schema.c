#include "recording/model/schema.h"

#include "recording/model/trace_schema.h"
#include <string.h>

#define STRING(type, member) COLUMN(type, member, .refers_to = TABLE_STRINGS)
#define RISING(type, member) COLUMN(type, member, .delta = true)

static const struct column info_columns[] = {
    COLUMN(struct recording_info, mode, .limit = MODE_COUNT),
    COLUMN(struct recording_info, isa),
    COLUMN(struct recording_info, word_size, .limit = 9),
    COLUMN(struct recording_info, big_endian),
    COLUMN(struct recording_info, flags),
    STRING(struct recording_info, engine),
    STRING(struct recording_info, target),
    STRING(struct recording_info, host),
    STRING(struct recording_info, kernel_release),
    STRING(struct recording_info, footfall_version),
    STRING(struct recording_info, boot_id),
    COLUMN(struct recording_info, start_time),
    COLUMN(struct recording_info, end_time),
    COLUMN(struct recording_info, start_date),
    COLUMN(struct recording_info, ending),
};

static const struct column blob_columns[] = {{.size = sizeof(struct blob)}};

static const struct column event_columns[] = {
    STRING(struct event, name),
    STRING(struct event, unit),
    COLUMN(struct event, frequency),
    COLUMN(struct event, period),
};

static const struct column counter_columns[] = {
    STRING(struct counter, name),
    COLUMN(struct counter, value),
};

static const struct column note_columns[] = {STRING(struct note, text)};

static const struct column module_columns[] = {
    STRING(struct module, path),      STRING(struct module, build_id),
    STRING(struct module, image),     COLUMN(struct module, kind, .limit = MODULE_KIND_COUNT),
    COLUMN(struct module, isa),       COLUMN(struct module, flags),
    COLUMN(struct module, file_size), COLUMN(struct module, modified_date),
};

static const struct column process_columns[] = {
    RISING(struct process, pid),
    COLUMN(struct process, parent, .refers_to = TABLE_PROCESSES),
    STRING(struct process, name),
    STRING(struct process, command_line),
    STRING(struct process, cgroup),
    COLUMN(struct process, flags),
    COLUMN(struct process, wait_status),
    RISING(struct process, start_time),
    RISING(struct process, end_time),
    STRING(struct process, program),
    STRING(struct process, arguments),
};

static const struct column thread_columns[] = {
    COLUMN(struct thread, process, .refers_to = TABLE_PROCESSES, .delta = true),
    RISING(struct thread, tid),
    STRING(struct thread, name),
    RISING(struct thread, start_time),
    RISING(struct thread, end_time),
    COLUMN(struct thread, number),
};

static const struct column mapping_columns[] = {
    COLUMN(struct mapping, process, .refers_to = TABLE_PROCESSES, .delta = true),
    COLUMN(struct mapping, module, .refers_to = TABLE_MODULES),
    RISING(struct mapping, start),
    RISING(struct mapping, end),
    RISING(struct mapping, bias),
    COLUMN(struct mapping, file_offset),
    RISING(struct mapping, start_time),
    RISING(struct mapping, end_time),
};

static const struct column location_columns[] = {
    COLUMN(struct location, module, .refers_to = TABLE_MODULES),
    COLUMN(struct location, kind, .limit = LOCATION_KIND_COUNT),
    RISING(struct location, address),
};

static const struct column stack_columns[] = {
    COLUMN(struct stack, caller, .refers_to = TABLE_STACKS, .delta = true),
    COLUMN(struct stack, location, .refers_to = TABLE_LOCATIONS, .delta = true),
};

static const struct column function_columns[] = {
    COLUMN(struct function, name, .refers_to = TABLE_STRINGS, .delta = true),
    STRING(struct function, linkage_name),
    COLUMN(struct function, module, .refers_to = TABLE_MODULES),
    STRING(struct function, file),
    COLUMN(struct function, line),
    COLUMN(struct function, flags),
    RISING(struct function, address),
    COLUMN(struct function, size),
    STRING(struct function, source_name),
};

static const struct column frame_columns[] = {
    COLUMN(struct frame, function, .refers_to = TABLE_FUNCTIONS, .delta = true),
    STRING(struct frame, file),
    RISING(struct frame, line),
    COLUMN(struct frame, inlined_into, .refers_to = TABLE_FRAMES, .delta = true),
};

static const struct column span_columns[] = {
    COLUMN(struct span, module, .refers_to = TABLE_MODULES),
    COLUMN(struct span, frame, .refers_to = TABLE_FRAMES, .delta = true),
    RISING(struct span, start),
    COLUMN(struct span, size),
};

static const struct column source_columns[] = {
    STRING(struct source_digest, path),
    STRING(struct source_digest, digest),
};

static const struct column code_map_columns[] = {
    COLUMN(struct kept_code_map, module, .refers_to = TABLE_MODULES),
    STRING(struct kept_code_map, map),
};

static const struct column outline_columns[] = {
    STRING(struct kept_outline, path),
    STRING(struct kept_outline, outline),
};

static const struct column sample_columns[] = {
    RISING(struct sample, time),
    COLUMN(struct sample, weight),
    COLUMN(struct sample, count),
    COLUMN(struct sample, thread, .refers_to = TABLE_THREADS),
    COLUMN(struct sample, stack, .refers_to = TABLE_STACKS),
    STRING(struct sample, system_call),
    STRING(struct sample, cause),
    STRING(struct sample, holder),
    COLUMN(struct sample, raw, .refers_to = TABLE_RAWS, .delta = true),
    COLUMN(struct sample, cpu),
    COLUMN(struct sample, event, .refers_to = TABLE_EVENTS),
    COLUMN(struct sample, state, .limit = STATE_COUNT),
    COLUMN(struct sample, end),
    COLUMN(struct sample, flags),
    COLUMN(struct sample, native_stack, .refers_to = TABLE_STACKS),
    COLUMN(struct sample, held_by, .refers_to = TABLE_THREADS),
};

static const struct column wakeup_columns[] = {
    RISING(struct wakeup, since),
    RISING(struct wakeup, time),
    COLUMN(struct wakeup, thread, .refers_to = TABLE_THREADS),
    COLUMN(struct wakeup, waker, .refers_to = TABLE_THREADS),
    STRING(struct wakeup, name),
    COLUMN(struct wakeup, stack, .refers_to = TABLE_STACKS),
    COLUMN(struct wakeup, end),
};

static const struct column crash_columns[] = {
    COLUMN(struct crash, thread, .refers_to = TABLE_THREADS),
    COLUMN(struct crash, signal),
    COLUMN(struct crash, code),
    STRING(struct crash, name),
    STRING(struct crash, cause),
    COLUMN(struct crash, stack, .refers_to = TABLE_STACKS),
    COLUMN(struct crash, end),
    COLUMN(struct crash, flags),
    COLUMN(struct crash, address),
    COLUMN(struct crash, time),
};

#define TABLE(id, member, columns, blank) [id] = TABLE_SCHEMA(id, member, columns, blank)

static const struct table_schema schemas[] = {
    [TABLE_INFO] = {TABLE_INFO, "info", offsetof(struct recording, info),
                    sizeof(struct recording_info), info_columns, COUNT_OF(info_columns), false},
    TABLE(TABLE_STRINGS, strings, blob_columns, true),
    TABLE(TABLE_EVENTS, events, event_columns, false),
    TABLE(TABLE_COUNTERS, counters, counter_columns, false),
    TABLE(TABLE_NOTES, notes, note_columns, false),
    TABLE(TABLE_MODULES, modules, module_columns, true),
    TABLE(TABLE_PROCESSES, processes, process_columns, true),
    TABLE(TABLE_THREADS, threads, thread_columns, true),
    TABLE(TABLE_MAPPINGS, mappings, mapping_columns, true),
    TABLE(TABLE_LOCATIONS, locations, location_columns, true),
    TABLE(TABLE_STACKS, stacks, stack_columns, true),
    TABLE(TABLE_FUNCTIONS, functions, function_columns, true),
    TABLE(TABLE_FRAMES, frames, frame_columns, true),
    TABLE(TABLE_SPANS, spans, span_columns, false),
    TABLE(TABLE_RAWS, raws, blob_columns, true),
    TABLE(TABLE_SAMPLES, samples, sample_columns, false),
    TABLE(TABLE_SOURCES, sources, source_columns, false),
    TABLE(TABLE_CRASHES, crashes, crash_columns, false),
    TABLE(TABLE_WAKEUPS, wakeups, wakeup_columns, false),
    TABLE(TABLE_CODE_MAPS, code_maps, code_map_columns, false),
    TABLE(TABLE_OUTLINES, outlines, outline_columns, false),
};

const struct table_schema *schema_of(unsigned table)
{
    if (table >= TABLE_FIRST_TRACE)
        return table < TABLE_LIMIT ? trace_schema_of(table) : NULL;
    return table < COUNT_OF(schemas) && schemas[table].name ? &schemas[table] : NULL;
}

struct table_rows schema_rows(const struct recording *recording, const struct table_schema *schema)
{
    uint8_t *member = (uint8_t *)recording + schema->vector_offset;
    struct table_rows rows = {member, 1};
    /* The info is its own single row. The others are vectors, which begin as table_rows does. */
    if (schema->table != TABLE_INFO)
        memcpy(&rows, member, sizeof(rows));
    return rows;
}

void schema_resize(struct recording *recording, const struct table_schema *schema, size_t count)
{
    if (schema->table == TABLE_INFO)
        return;
    struct table_rows rows = schema_rows(recording, schema);
    for (size_t i = 0; i < schema->column_count; i++)
        for (size_t row = count; column_is_blob(&schema->columns[i]) && row < rows.count; row++)
            free(column_blob(&schema->columns[i], rows.bytes + row * schema->row_size)->bytes);
    void *vector = (uint8_t *)recording + schema->vector_offset;
    if (count)
        vector_resize_items(vector, count, schema->row_size);
    else
        vector_deinit(vector);
}

uint64_t column_get(const struct column *column, const void *row)
{
    const void *field = (const uint8_t *)row + column->offset;
    switch (column->size) {
    case 1:
        return *(const uint8_t *)field;
    case 2:
        return *(const uint16_t *)field;
    case 4:
        return *(const uint32_t *)field;
    default:
        return *(const uint64_t *)field;
    }
}

void column_set(const struct column *column, void *row, uint64_t value)
{
    void *field = (uint8_t *)row + column->offset;
    switch (column->size) {
    case 1:
        *(uint8_t *)field = (uint8_t)value;
        break;
    case 2:
        *(uint16_t *)field = (uint16_t)value;
        break;
    case 4:
        *(uint32_t *)field = (uint32_t)value;
        break;
    default:
        *(uint64_t *)field = value;
    }
}

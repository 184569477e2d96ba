#include "recording/model/recording.h"

#include "base/cursor.h"
#include "base/memory.h"
#include "recording/model/schema.h"
#include <string.h>

static void add_blank_rows(struct recording *recording)
{
    for (unsigned table = 0; table < TABLE_LIMIT; table++) {
        const struct table_schema *schema = schema_of(table);
        if (schema && schema->blank_first_row)
            schema_resize(recording, schema, 1);
    }
    recording->strings.items[0].bytes = string_copy("");
}

static void release_contents(struct recording *recording)
{
    for (unsigned table = 0; table < TABLE_LIMIT; table++) {
        if (schema_of(table))
            schema_resize(recording, schema_of(table), 0);
        hash_index_deinit(&recording->tables[table].interned);
        vector_deinit(&recording->tables[table].changed);
    }
    chunk_file_deinit(&recording->file);
    map_deinit(&recording->totals.self);
    if (recording->lookup)
        recording->destroy_lookup(recording->lookup);
}

struct recording *recording_create(void)
{
    struct recording *recording = MEMORY_NEW(struct recording);
    recording->file.descriptor = -1;
    add_blank_rows(recording);
    return recording;
}

void recording_destroy(struct recording *recording)
{
    if (recording)
        release_contents(recording);
    free(recording);
}

void recording_cleanup(struct recording **recording)
{
    recording_destroy(*recording);
}

/* Copies a table whose only references are to strings. */
static void carry_table(struct recording *to, const struct recording *from, enum table table)
{
    const struct table_schema *schema = schema_of(table);
    struct table_rows old = schema_rows(from, schema);
    schema_resize(to, schema, old.count);
    for (size_t offset = 0; offset < old.count * schema->row_size; offset += schema->row_size) {
        for (size_t i = 0; i < schema->column_count; i++) {
            const struct column *column = &schema->columns[i];
            uint64_t value = column_get(column, old.bytes + offset);
            if (column->refers_to == TABLE_STRINGS)
                value = recording_intern_string(to, recording_string(from, (string_id)value));
            column_set(column, schema_rows(to, schema).bytes + offset, value);
        }
    }
}

void recording_clear(struct recording *recording)
{
    struct recording old = *recording;
    *recording = (struct recording){.file.descriptor = -1, .epoch = old.epoch + 1};
    add_blank_rows(recording);
    carry_table(recording, &old, TABLE_INFO);
    carry_table(recording, &old, TABLE_EVENTS);
    recording->info.flags &= ~(uint32_t)RECORDING_NAMED;
    release_contents(&old);
}

process_id recording_add_process(struct recording *recording, const struct process *process)
{
    vector_push(&recording->processes, *process);
    return (process_id)recording->processes.count - 1;
}

thread_id recording_add_thread(struct recording *recording, const struct thread *thread)
{
    vector_push(&recording->threads, *thread);
    return (thread_id)recording->threads.count - 1;
}

uint32_t recording_add_mapping(struct recording *recording, const struct mapping *mapping)
{
    vector_push(&recording->mappings, *mapping);
    return (uint32_t)recording->mappings.count - 1;
}

uint16_t recording_add_event(struct recording *recording, const char *name, const char *unit,
                             uint64_t frequency, uint64_t period)
{
    struct event event = {.frequency = frequency, .period = period};
    event.name = recording_intern_string(recording, name);
    event.unit = recording_intern_string(recording, unit);
    vector_push(&recording->events, event);
    return (uint16_t)(recording->events.count - 1);
}

void recording_totals_add(struct recording_totals *totals, const struct sample *sample)
{
    totals->samples += sample->count;
    totals->estimated += sample->flags & SAMPLE_ESTIMATED ? sample->count : 0;
    totals->by_end[MIN(sample->end, STACK_END_COUNT)] += sample->count;
    totals->by_state[sample->state] += sample->count;
}

void recording_add_sample(struct recording *recording, const struct sample *sample)
{
    struct sample *row = vector_push(&recording->samples, *sample);
    row->count = MAX(row->count, 1);
    recording_totals_add(&recording->totals, row);
    uint64_t retired = recording->tables[TABLE_STACKS].retired;
    if (row->stack && row->stack >= retired && !row->event) {
        location_id leaf = recording->stacks.items[row->stack - retired].location;
        map_at(&recording->totals.self, leaf)->value += row->count;
    }
}

void recording_count_weights(struct recording *recording)
{
    size_t kept = 0;
    vector_for_each(sample, &recording->samples) {
        sample->count = sample->weight;
        if (sample->count)
            recording->samples.items[kept++] = *sample;
    }
    recording->samples.count = kept;
    if (recording->info.mode != MODE_TRACE)
        recording->info.flags |= RECORDING_COUNTS_IN_UNIT;
}

static bool comes_in_bursts(const struct recording *recording, uint16_t event)
{
    return event < recording->events.count && recording->events.items[event].frequency &&
           !strcmp(recording_string(recording, recording->events.items[event].unit), "events");
}

void recording_weigh_bursts(struct recording *recording)
{
    recording->weighs_bursts = true;
    vector_for_each(sample, &recording->samples)
        if (comes_in_bursts(recording, sample->event))
            sample->count = MAX(sample->weight, 1);
}

bool recording_counts_in_unit(const struct recording *recording)
{
    return recording->info.flags & RECORDING_COUNTS_IN_UNIT ||
           (recording->weighs_bursts && comes_in_bursts(recording, recording->shown_event));
}

uint32_t recording_add_raw(struct recording *recording, const struct raw_state *raw)
{
    struct buffer bytes = {0};
    buffer_append_uleb(&bytes, raw->isa);
    buffer_append_uleb(&bytes, raw->registers.pc);
    buffer_append_uleb(&bytes, raw->registers.known);
    for (unsigned i = 0; i < ARCH_REGISTER_COUNT; i++)
        if (raw->registers.known >> i & 1)
            buffer_append_uleb(&bytes, raw->registers.values[i]);
    buffer_append(&bytes, raw->stack, raw->stack_size);
    struct blob blob = {.size = bytes.size};
    blob.bytes = buffer_take_string(&bytes);
    vector_push(&recording->raws, blob);
    return (uint32_t)(recording->tables[TABLE_RAWS].retired + recording->raws.count - 1);
}

bool recording_sample_raw(const struct recording *recording, const struct sample *sample,
                          struct raw_state *raw)
{
    if (!sample->raw)
        return false;
    const struct blob *blob =
        &recording->raws.items[sample->raw - recording->tables[TABLE_RAWS].retired];
    struct cursor cursor = cursor_over(blob->bytes, blob->size);
    uint64_t isa = cursor_uleb(&cursor);
    *raw = (struct raw_state){.isa = isa < ISA_COUNT ? (enum isa)isa : ISA_UNKNOWN};
    raw->registers.pc = cursor_uleb(&cursor);
    raw->registers.known = cursor_uleb(&cursor);
    for (unsigned i = 0; i < ARCH_REGISTER_COUNT; i++)
        if (raw->registers.known >> i & 1)
            raw->registers.values[i] = cursor_uleb(&cursor);
    raw->stack = cursor.next;
    raw->stack_size = cursor_remaining(&cursor);
    return !cursor.failed;
}

void recording_touch(struct recording *recording, enum table table, uint32_t id)
{
    struct table_state *state = &recording->tables[table];
    if (id < state->saved && (!state->changed.count || *vector_last(&state->changed) != id))
        vector_push(&state->changed, id);
}

bool recording_add_note(struct recording *recording, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_format_list(format, arguments);
    va_end(arguments);
    struct note note = {recording_intern_string(recording, text)};
    size_t before = recording->notes.count;
    recording_intern_row(recording, TABLE_NOTES, &note);
    return recording->notes.count > before;
}

static struct counter *find_counter(const struct recording *recording, const char *name)
{
    vector_for_each(counter, &recording->counters)
        if (strcmp(recording_string(recording, counter->name), name) == 0)
            return counter;
    return NULL;
}

void recording_set_counter(struct recording *recording, const char *name, uint64_t value)
{
    struct counter *counter = find_counter(recording, name);
    if (!counter) {
        struct counter added = {recording_intern_string(recording, name), value};
        vector_push(&recording->counters, added);
    } else if (counter->value != value) {
        counter->value = value;
        recording_touch(recording, TABLE_COUNTERS, (uint32_t)(counter - recording->counters.items));
    }
}

void recording_add_to_counter(struct recording *recording, const char *name, uint64_t amount)
{
    recording_set_counter(recording, name, recording_counter(recording, name) + amount);
}

uint64_t recording_counter(const struct recording *recording, const char *name)
{
    const struct counter *counter = find_counter(recording, name);
    return counter ? counter->value : 0;
}

const char *recording_mode_name(enum recording_mode mode)
{
    return (const char *const[MODE_COUNT]){"cpu", "wall", "trace"}[mode];
}

const char *thread_state_name(enum thread_state state)
{
    return (const char *const[STATE_COUNT]){"running", "runnable", "blocked"}[state];
}

const char *recording_unit(const struct recording *recording)
{
    if (recording_counts_in_unit(recording) && recording->events.count)
        return recording_string(recording, recording->events.items[recording->shown_event].unit);
    return recording->info.mode == MODE_TRACE ? "instructions" : "samples";
}

uint64_t recording_duration(const struct recording *recording)
{
    const struct recording_info *info = &recording->info;
    return info->end_time > info->start_time ? info->end_time - info->start_time : 0;
}

uint64_t recording_totals_cut(const struct recording_totals *totals)
{
    uint64_t cut = 0;
    for (unsigned end = 0; end <= STACK_END_COUNT; end++)
        cut += stack_end_is_cut(end) ? totals->by_end[end] : 0;
    return cut;
}

/* Each exec adds a row for the process and one for its thread. */
static size_t exec_count(const struct recording *recording)
{
    size_t count = 0;
    vector_for_each(process, &recording->processes)
        count += (process->flags & PROCESS_REPLACED) && process->parent;
    return count;
}

size_t recording_process_count(const struct recording *recording)
{
    return recording->processes.count - 1 - exec_count(recording);
}

size_t recording_thread_count(const struct recording *recording)
{
    size_t rows = recording->threads.count - 1;
    return rows - MIN(rows, exec_count(recording));
}

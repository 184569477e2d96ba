#include "formats/pprof/builder.h"

#include "analysis/function_names.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/pprof/protobuf.h"
#include "recording/model/lookup.h"
#include <ctype.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    COMPRESSION_LEVEL = 3,
    COMPRESSION_BLOCK = 64 << 10,
    RANGES_TRIED = 16
};

/* One part of a module's code, placed where the first process that had it did. */
struct range {
    struct mapping mapping;
    uint32_t next; /* in the same module, as an index plus one */
};

struct pprof_builder {
    struct recording *recording;
    struct pprof_options options;
    bool no_inline;
    VECTOR(struct range) ranges;
    struct map first_ranges; /* module_id -> an index plus one */

    /* Fields may come in any order, so the profile is written as its parts are first used. */
    struct buffer output;
    struct map strings, functions, locations, mappings; /* our ids -> the profile's */

    struct buffer sample, location, leaf_message;
    u32_vector stack;
};

static void index_ranges(struct pprof_builder *builder)
{
    AUTO(map_deinit) struct map seen = {0};
    vector_for_each(mapping, &builder->recording->mappings) {
        uint64_t key = hash_pair(hash_pair(mapping->module, mapping->start - mapping->bias),
                                 mapping->end - mapping->start);
        if (map_at(&seen, key)->value++)
            continue;
        struct map_entry *first = map_at(&builder->first_ranges, mapping->module);
        vector_push(&builder->ranges, (struct range){*mapping, (uint32_t)first->value});
        first->value = builder->ranges.count;
    }
}

struct pprof_builder *pprof_builder_create(const struct profile *profile,
                                           struct pprof_options options)
{
    struct pprof_builder *builder = MEMORY_NEW(struct pprof_builder);
    builder->recording = profile->recording;
    builder->options = options;
    builder->no_inline = profile->no_inline;
    index_ranges(builder);
    return builder;
}

static void forget_profile(struct pprof_builder *builder)
{
    builder->output.size = 0;
    map_deinit(&builder->strings);
    map_deinit(&builder->functions);
    map_deinit(&builder->locations);
    map_deinit(&builder->mappings);
}

void pprof_builder_destroy(struct pprof_builder *builder)
{
    forget_profile(builder);
    vector_deinit(&builder->ranges);
    map_deinit(&builder->first_ranges);
    buffer_deinit(&builder->output);
    buffer_deinit(&builder->sample);
    buffer_deinit(&builder->location);
    buffer_deinit(&builder->leaf_message);
    vector_deinit(&builder->stack);
    free(builder);
}

/* Readers insist on valid UTF-8. */
static uint64_t put_string(struct pprof_builder *builder, string_id id)
{
    const struct map_entry *known = map_find(&builder->strings, id);
    if (known)
        return known->value;
    AUTO(buffer_deinit) struct buffer text = {0};
    text_append_visible(&text, recording_string(builder->recording, id));
    protobuf_put_message(&builder->output, PROFILE_STRING, &text);
    uint64_t index = builder->strings.count;
    return map_add(&builder->strings, id)->value = index;
}

static uint64_t put_text(struct pprof_builder *builder, const char *text)
{
    return put_string(builder, recording_intern_string(builder->recording, text));
}

static void put_value_type(struct pprof_builder *builder, unsigned field, const char *name,
                           const char *unit)
{
    struct buffer *message = &builder->leaf_message;
    bool has_unit = strcmp(unit, "nanoseconds") == 0 || strcmp(unit, "bytes") == 0;
    protobuf_put_number(message, VALUE_TYPE_NAME, put_text(builder, name));
    protobuf_put_number(message, VALUE_TYPE_UNIT, put_text(builder, has_unit ? unit : "count"));
    protobuf_put_message(&builder->output, field, message);
}

char *pprof_type_name(const char *event)
{
    if (text_starts_with(event, "cpu-clock") || text_starts_with(event, "task-clock"))
        return string_copy("cpu");
    char *name = string_copy(strcmp(event, "wall-clock") == 0 ? "wall" : event);
    for (char *next = name; *next; next++)
        if (!isascii(*next) || !isalnum((unsigned char)*next))
            *next = '_';
    return name;
}

/* The event whose weights go beside the counts, or NULL if they would only repeat them. */
static const struct event *weighed_event(const struct pprof_builder *builder)
{
    const struct recording *recording = builder->recording;
    if (builder->options.event >= recording->events.count ||
        strcmp(recording_unit(recording), "samples") != 0)
        return NULL;
    const struct event *event = &recording->events.items[builder->options.event];
    return strcmp(recording_string(recording, event->unit), "samples") ? event : NULL;
}

static void put_types(struct pprof_builder *builder)
{
    const struct recording *recording = builder->recording;
    const char *counted = recording_unit(recording);
    bool is_imported_amount = recording->info.flags & RECORDING_COUNTS_IN_UNIT;
    const struct event *event = weighed_event(builder);
    string_id event_name = event || is_imported_amount
                               ? recording->events.items[builder->options.event].name
                               : recording_intern_string(builder->recording, counted);
    AUTO_FREE char *name = pprof_type_name(recording_string(recording, event_name));
    const char *unit = event ? recording_string(recording, event->unit) : counted;
    if (event)
        put_value_type(builder, PROFILE_SAMPLE_TYPE, counted, counted);
    put_value_type(builder, PROFILE_SAMPLE_TYPE, name, unit);
    put_value_type(builder, PROFILE_PERIOD_TYPE, name, unit);
    uint64_t period = event ? event->period : 1;
    if (event && event->frequency && strcmp(unit, "nanoseconds") == 0)
        period = NS_PER_SECOND / event->frequency;
    protobuf_put_number(&builder->output, PROFILE_PERIOD, period);
}

/* The range that holds a location, as an index plus one, or 0. */
static uint32_t find_range(const struct pprof_builder *builder, const struct location *location)
{
    uint32_t index = (uint32_t)map_value(&builder->first_ranges, location->module);
    for (size_t tried = 0; index && tried < RANGES_TRIED && location->kind != LOCATION_NAMED;
         tried++) {
        const struct range *range = &builder->ranges.items[index - 1];
        uint64_t address = location->address + range->mapping.bias;
        if (address >= range->mapping.start && address <= range->mapping.end)
            return index;
        index = range->next;
    }
    return 0;
}

/* Every mapping claims to be named, or pprof would look for the binaries and name it again. */
static uint64_t put_mapping(struct pprof_builder *builder, module_id id, uint32_t range)
{
    struct map_entry *entry = map_at(&builder->mappings, map_key(id, range));
    if (entry->value)
        return entry->value;
    entry->value = builder->mappings.count;
    const struct module *module = &builder->recording->modules.items[id];
    struct mapping mapping = range ? builder->ranges.items[range - 1].mapping : (struct mapping){0};
    struct buffer *message = &builder->leaf_message;
    protobuf_put_number(message, MAPPING_ID, entry->value);
    protobuf_put_number(message, MAPPING_START, mapping.start);
    protobuf_put_number(message, MAPPING_LIMIT, mapping.end);
    protobuf_put_number(message, MAPPING_OFFSET, mapping.file_offset);
    protobuf_put_number(message, MAPPING_PATH, put_string(builder, module->path));
    protobuf_put_number(message, MAPPING_BUILD_ID, put_string(builder, module->build_id));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED; field++)
        protobuf_put_number(message, field, true);
    protobuf_put_message(&builder->output, PROFILE_MAPPING, message);
    return entry->value;
}

/* pprof keeps the file with the function, so a function has a row for each file that it spans. */
static uint64_t put_function(struct pprof_builder *builder, const struct frame *frame)
{
    function_id id = lookup_canonical(builder->recording, frame->function);
    struct function function = builder->recording->functions.items[id];
    string_id file = frame->file ? frame->file : function.file;
    struct map_entry *entry = map_at(&builder->functions, map_key(id, file));
    if (entry->value)
        return entry->value;
    entry->value = builder->functions.count;
    struct buffer *message = &builder->leaf_message;
    protobuf_put_number(message, PPROF_FUNCTION_ID, entry->value);
    protobuf_put_number(message, PPROF_FUNCTION_NAME,
                        put_text(builder, function_name(builder->recording, id)));
    /* Where the two are equal pprof takes the name for raw, and cuts out its parentheses. */
    protobuf_put_number(message, PPROF_FUNCTION_LINKAGE_NAME,
                        put_string(builder, function.linkage_name));
    protobuf_put_number(message, PPROF_FUNCTION_FILE, put_string(builder, file));
    protobuf_put_number(message, PPROF_FUNCTION_LINE, file == function.file ? function.line : 0);
    protobuf_put_message(&builder->output, PROFILE_FUNCTION, message);
    return entry->value;
}

static uint64_t put_location(struct pprof_builder *builder, location_id id)
{
    struct recording *recording = builder->recording;
    struct map_entry *entry = map_at(&builder->locations, id);
    if (entry->value)
        return entry->value;
    entry->value = builder->locations.count;
    struct location location = recording->locations.items[id];
    uint32_t range = find_range(builder, &location);
    struct buffer *message = &builder->location;
    protobuf_put_number(message, PPROF_LOCATION_ID, entry->value);
    protobuf_put_number(message, PPROF_LOCATION_MAPPING,
                        put_mapping(builder, location.module, range));
    if (location.kind != LOCATION_NAMED)
        protobuf_put_number(message, PPROF_LOCATION_ADDRESS,
                            location_instruction(&location) +
                                (range ? builder->ranges.items[range - 1].mapping.bias : 0));
    frame_id next = lookup_location(recording, id);
    for (next = builder->no_inline ? lookup_outermost(recording, next) : next; next;) {
        struct frame frame = recording->frames.items[next];
        uint64_t function = put_function(builder, &frame);
        protobuf_put_number(&builder->leaf_message, LINE_FUNCTION, function);
        protobuf_put_number(&builder->leaf_message, LINE_NUMBER, frame.line);
        protobuf_put_message(message, PPROF_LOCATION_LINE, &builder->leaf_message);
        next = frame.inlined_into;
    }
    protobuf_put_message(&builder->output, PROFILE_LOCATION, message);
    return entry->value;
}

static void put_label(struct pprof_builder *builder, const char *key, const char *text,
                      uint64_t number)
{
    if (!*text && !number)
        return;
    protobuf_put_number(&builder->leaf_message, LABEL_KEY, put_text(builder, key));
    protobuf_put_number(&builder->leaf_message, LABEL_TEXT, put_text(builder, text));
    protobuf_put_number(&builder->leaf_message, LABEL_NUMBER, number);
    protobuf_put_message(&builder->sample, PPROF_SAMPLE_LABEL, &builder->leaf_message);
}

static void put_labels(struct pprof_builder *builder, const struct profile_entry *entry)
{
    const struct recording *recording = builder->recording;
    if (recording->info.mode == MODE_WALL)
        put_label(builder, "state", thread_state_name(entry->state), 0);
    if (!builder->options.is_whole)
        return;
    const struct thread *thread = &recording->threads.items[entry->thread];
    const struct process *process = &recording->processes.items[thread->process];
    put_label(builder, "process", recording_string(recording, process->name), 0);
    put_label(builder, "thread", recording_string(recording, thread->name), 0);
    put_label(builder, "pid", "", process->pid);
    put_label(builder, "tid", "", thread->tid);
}

/* Leaves the profile's ids of a stack's locations in builder->stack, leaf first. */
static void put_stack(struct pprof_builder *builder, stack_id id)
{
    struct recording *recording = builder->recording;
    builder->stack.count = 0;
    while (id) {
        struct stack stack = recording->stacks.items[id];
        if (stack.caller && builder->stack.count + 1 == builder->options.depth_limit)
            stack = (struct stack){.location = recording_intern_named(
                                       recording, 0, MARKER_TRUNCATED, FUNCTION_MARKER)};
        vector_push(&builder->stack, (uint32_t)put_location(builder, stack.location));
        id = stack.caller;
    }
}

/* pprof takes the first mapping for the program, which is the first file that a process maps. */
static void put_program(struct pprof_builder *builder)
{
    for (uint32_t i = 0; i < builder->ranges.count; i++) {
        module_id module = builder->ranges.items[i].mapping.module;
        if (module && builder->recording->modules.items[module].kind == MODULE_FILE) {
            put_mapping(builder, module, i + 1);
            return;
        }
    }
}

static void begin_profile(struct pprof_builder *builder)
{
    const struct recording *recording = builder->recording;
    put_string(builder, 0);
    put_types(builder);
    protobuf_put_number(&builder->output, PROFILE_DURATION, recording_duration(recording));
    if (!builder->options.is_whole)
        return;
    put_program(builder);
    vector_for_each(note, &recording->notes)
        protobuf_put_number(&builder->output, PROFILE_COMMENT, put_string(builder, note->text));
}

void pprof_builder_add(struct pprof_builder *builder, const struct profile_entry *entry)
{
    if (!builder->output.size)
        begin_profile(builder);
    put_stack(builder, entry->stack);
    struct buffer *packed = &builder->leaf_message;
    vector_for_each(location, &builder->stack)
        buffer_append_uleb(packed, *location);
    protobuf_put_message(&builder->sample, PPROF_SAMPLE_LOCATIONS, packed);
    buffer_append_uleb(packed, entry->count);
    if (weighed_event(builder))
        buffer_append_uleb(packed, entry->weight);
    protobuf_put_message(&builder->sample, PPROF_SAMPLE_VALUES, packed);
    put_labels(builder, entry);
    protobuf_put_message(&builder->output, PROFILE_SAMPLE, &builder->sample);
}

size_t pprof_builder_size(const struct pprof_builder *builder)
{
    return builder->output.size;
}

static void append_gzipped(struct buffer *output, const struct buffer *plain)
{
    z_stream stream = {.next_in = plain->bytes};
    if (deflateInit2(&stream, COMPRESSION_LEVEL, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY))
        memory_exhausted();
    for (int status = Z_OK; status == Z_OK;) {
        size_t left = (size_t)(plain->bytes + plain->size - stream.next_in);
        stream.avail_in = (uInt)MIN(left, (size_t)COMPRESSION_BLOCK);
        stream.next_out = buffer_room(output, COMPRESSION_BLOCK);
        stream.avail_out = COMPRESSION_BLOCK;
        status = deflate(&stream, stream.avail_in == left ? Z_FINISH : Z_NO_FLUSH);
        output->size += COMPRESSION_BLOCK - stream.avail_out;
    }
    deflateEnd(&stream);
}

void pprof_builder_finish(struct pprof_builder *builder, uint64_t date, struct buffer *output)
{
    if (!builder->output.size)
        begin_profile(builder);
    protobuf_put_number(&builder->output, PROFILE_TIME, date);
    append_gzipped(output, &builder->output);
    forget_profile(builder);
}

/*
 * The Firefox Profiler's processed format. Its versions move things about, so each is looked for
 * wherever some version has it: up to 59 a thread has its own tables, and from 60 all share them.
 */
#include "base/clock.h"
#include "formats/json_file.h"
#include <string.h>

struct reader {
    struct recording *recording;
    const json_t *libraries, *shared, *thread;
    bool is_ours; /* then the unit is known already */
    struct import_threads threads;
    u32_vector frames; /* location_id by the file's index */
    VECTOR(struct import_stack) stacks;
};

static void reader_deinit(struct reader *reader)
{
    import_threads_deinit(&reader->threads);
    vector_deinit(&reader->frames);
    vector_deinit(&reader->stacks);
}

static int recognise(const uint8_t *bytes, size_t size)
{
    return json_file_has(bytes, size, "\"preprocessedProfileVersion\"") ? 90 : 0;
}

static const json_t *member(const struct reader *reader, const char *name)
{
    return json_object_get(reader->thread, name) ?: json_object_get(reader->shared, name);
}

static const json_t *column(const struct reader *reader, const char *table, const char *name)
{
    return json_object_get(member(reader, table), name);
}

static size_t cell(const struct reader *reader, const char *table, const char *name, size_t row)
{
    return json_file_index(json_array_get(column(reader, table, name), row));
}

static const char *text_cell(const struct reader *reader, const char *table, const char *name,
                             size_t row)
{
    return json_string_value(
        json_array_get(member(reader, "stringArray"), cell(reader, table, name, row)));
}

static const char *library_of(const struct reader *reader, size_t frame, size_t function)
{
    size_t resource = cell(reader, "funcTable", "resource", function);
    size_t library = column(reader, "frameTable", "lib")
                         ? cell(reader, "frameTable", "lib", frame) /* from version 70 */
                         : cell(reader, "resourceTable", "lib", resource);
    return json_file_text(json_array_get(reader->libraries, library), "path");
}

static const char *file_of(const struct reader *reader, size_t function)
{
    size_t source = cell(reader, "funcTable", "source", function); /* from version 58 */
    return text_cell(reader, "sources", "filename", source)
               ?: text_cell(reader, "funcTable", "fileName", function);
}

static void read_frames(struct reader *reader)
{
    reader->frames.count = 0;
    for (size_t i = 0; i < json_array_size(column(reader, "frameTable", "func")); i++) {
        size_t function = cell(reader, "frameTable", "func", i);
        size_t line = cell(reader, "frameTable", "line", i);
        vector_push(&reader->frames,
                    import_named(reader->recording, library_of(reader, i, function),
                                 text_cell(reader, "funcTable", "name", function),
                                 file_of(reader, function),
                                 line <= UINT32_MAX ? (uint32_t)line : 0));
    }
}

static struct error *find_stack(const struct reader *reader, size_t index,
                                struct import_stack *stack)
{
    if (index != SIZE_MAX && index >= reader->stacks.count)
        return error_create("it refers to a stack that is missing");
    *stack = index == SIZE_MAX ? (struct import_stack){0} : reader->stacks.items[index];
    return NULL;
}

/* From version 66 a stack gives the distance back to its caller, or 0 if it has none. */
static size_t caller_of(const struct reader *reader, size_t stack)
{
    if (column(reader, "stackTable", "prefix"))
        return cell(reader, "stackTable", "prefix", stack);
    size_t distance = cell(reader, "stackTable", "prefixOffset", stack);
    return distance ? stack - (distance <= stack ? distance : 0) : SIZE_MAX;
}

static struct error *read_stacks(struct reader *reader)
{
    if (!column(reader, "stackTable", "prefix") && !column(reader, "stackTable", "prefixOffset"))
        return error_create("it has no table of stacks in a form that footfall knows");
    read_frames(reader);
    reader->stacks.count = 0;
    for (size_t i = 0; i < json_array_size(column(reader, "stackTable", "frame")); i++) {
        size_t frame = cell(reader, "stackTable", "frame", i);
        if (frame >= reader->frames.count)
            return error_create("it refers to a frame that is missing");
        struct import_stack caller = {0};
        TRY(find_stack(reader, caller_of(reader, i), &caller));
        vector_push(&reader->stacks,
                    import_stack_push(reader->recording, caller, reader->frames.items[frame]));
    }
    return NULL;
}

/* Gives what a weight must be multiplied by. */
static struct error *choose_unit(const struct reader *reader, uint64_t *scale)
{
    struct recording *recording = reader->recording;
    const char *type = json_string_value(column(reader, "samples", "weightType")) ?: "samples";
    bool is_time = strcmp(type, "tracing-ms") == 0;
    const char *unit = is_time ? "nanoseconds" : type;
    *scale = is_time ? NS_PER_MS : 1;
    if (!recording->events.count)
        import_set_unit(recording, unit);
    else if (!reader->is_ours && strcmp(unit, recording_unit(recording)) != 0)
        return error_create("its unit differs from that of the thread before it");
    return NULL;
}

static struct error *read_samples(struct reader *reader, thread_id thread)
{
    uint64_t scale = 1;
    if (json_array_size(column(reader, "samples", "stack")))
        TRY(choose_unit(reader, &scale));
    const json_t *weights = column(reader, "samples", "weight");
    const json_t *times = column(reader, "samples", "time");
    const json_t *deltas = column(reader, "samples", "timeDeltas");
    struct sample sample = {.thread = thread};
    for (size_t i = 0; i < json_array_size(column(reader, "samples", "stack")); i++) {
        struct import_stack stack = {0};
        TRY(find_stack(reader, cell(reader, "samples", "stack", i), &stack));
        sample.time = (times ? 0 : sample.time) +
                      json_file_scaled(json_array_get(times ? times : deltas, i), NS_PER_MS);
        sample.weight = scale;
        if (json_is_array(weights))
            TRY(json_file_weight(json_array_get(weights, i), scale, reader->recording,
                                 &sample.weight));
        sample.count = sample.weight;
        TRY(import_sample(reader->recording, stack, sample));
    }
    return NULL;
}

static struct error *read_thread(struct reader *reader, const json_t *thread)
{
    reader->thread = thread;
    if (!json_object_get(reader->shared, "stackTable"))
        TRY(read_stacks(reader));
    return read_samples(
        reader, import_thread(&reader->threads, reader->recording, json_file_id(thread, "pid"),
                              json_file_text(thread, "processName"), json_file_id(thread, "tid"),
                              json_file_text(thread, "name")));
}

static struct error *read_firefox(const struct import_request *request, struct recording *recording)
{
    json_auto_t *root = NULL;
    TRY(json_file_parse(request, &root));
    const json_t *meta = json_object_get(root, "meta");
    recording->info.flags |= RECORDING_NAMED;
    recording->info.target = recording_intern_string(recording, json_file_text(meta, "product"));
    recording->info.start_date = json_file_scaled(json_object_get(meta, "startTime"), NS_PER_MS);
    AUTO(reader_deinit)
    struct reader reader = {.recording = recording,
                            .libraries = json_object_get(root, "libs"),
                            .shared = json_object_get(root, "shared"),
                            .is_ours = json_file_read_origin(meta, recording)};
    const json_t *list = json_object_get(root, "threads");
    if (!json_is_array(list))
        return error_create("it has no threads");
    if (json_object_get(reader.shared, "stackTable"))
        TRY(read_stacks(&reader));
    for (size_t i = 0; i < json_array_size(list); i++)
        TRY(error_wrap(read_thread(&reader, json_array_get(list, i)), "thread %zu", i + 1));
    return NULL;
}

static const struct importer firefox_importer = {
    .name = "firefox", .is_text = true, .recognise = recognise, .read = read_firefox};
REGISTRY_ADD(importer, firefox_importer);

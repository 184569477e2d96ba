/* The Firefox Profiler's processed format, in the versions where each thread has its own tables. */
#include "base/clock.h"
#include "formats/json_file.h"
#include <string.h>

struct reader {
    struct recording *recording;
    const json_t *libraries, *thread, *strings;
    u32_vector frames; /* location_id by the thread's index */
    VECTOR(struct import_stack) stacks;
};

static void reader_deinit(struct reader *reader)
{
    vector_deinit(&reader->frames);
    vector_deinit(&reader->stacks);
}

static int recognise(const uint8_t *bytes, size_t size)
{
    return json_file_has(bytes, size, "\"preprocessedProfileVersion\"") ? 90 : 0;
}

static const json_t *column(const struct reader *reader, const char *table, const char *name)
{
    return json_object_get(json_object_get(reader->thread, table), name);
}

static size_t cell(const struct reader *reader, const char *table, const char *name, size_t row)
{
    return json_file_index(json_array_get(column(reader, table, name), row));
}

static const char *text_cell(const struct reader *reader, const char *table, const char *name,
                             size_t row)
{
    return json_string_value(json_array_get(reader->strings, cell(reader, table, name, row)));
}

static void read_frames(struct reader *reader)
{
    for (size_t i = 0; i < json_array_size(column(reader, "frameTable", "func")); i++) {
        size_t function = cell(reader, "frameTable", "func", i);
        size_t line = cell(reader, "frameTable", "line", i);
        size_t library =
            cell(reader, "resourceTable", "lib", cell(reader, "funcTable", "resource", function));
        vector_push(&reader->frames,
                    import_named(reader->recording,
                                 json_file_text(json_array_get(reader->libraries, library), "path"),
                                 text_cell(reader, "funcTable", "name", function),
                                 text_cell(reader, "funcTable", "fileName", function),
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

static struct error *read_stacks(struct reader *reader)
{
    if (!column(reader, "stackTable", "prefix"))
        return error_create("it has no stack table of its own, as from version 60 of the format "
                            "on, which footfall does not read");
    for (size_t i = 0; i < json_array_size(column(reader, "stackTable", "frame")); i++) {
        size_t frame = cell(reader, "stackTable", "frame", i);
        if (frame >= reader->frames.count)
            return error_create("it refers to a frame that is missing");
        struct import_stack caller = {0};
        TRY(find_stack(reader, cell(reader, "stackTable", "prefix", i), &caller));
        vector_push(&reader->stacks,
                    import_stack_push(reader->recording, caller, reader->frames.items[frame]));
    }
    return NULL;
}

static struct error *read_samples(struct reader *reader, thread_id thread)
{
    const char *weight_type = json_string_value(column(reader, "samples", "weightType"));
    if (weight_type && strcmp(weight_type, "samples") != 0)
        return error_create("its samples are weighed in %s, which footfall does not read",
                            weight_type);
    const json_t *weights = column(reader, "samples", "weight");
    const json_t *times = column(reader, "samples", "time");
    const json_t *deltas = column(reader, "samples", "timeDeltas");
    struct sample sample = {.thread = thread};
    for (size_t i = 0; i < json_array_size(column(reader, "samples", "stack")); i++) {
        struct import_stack stack = {0};
        TRY(find_stack(reader, cell(reader, "samples", "stack", i), &stack));
        sample.time = (times ? 0 : sample.time) +
                      json_file_scaled(json_array_get(times ? times : deltas, i), NS_PER_MS);
        sample.count = sample.weight =
            json_is_array(weights) ? json_file_scaled(json_array_get(weights, i), 1) : 1;
        TRY(import_sample(reader->recording, stack, sample));
    }
    return NULL;
}

static struct error *read_thread(const json_t *root, const json_t *thread,
                                 struct import_threads *threads, struct recording *recording)
{
    AUTO(reader_deinit)
    struct reader reader = {recording, json_object_get(root, "libs"), thread,
                            json_object_get(thread, "stringArray")};
    if (!reader.strings)
        reader.strings = json_object_get(json_object_get(root, "shared"), "stringArray");
    read_frames(&reader);
    TRY(read_stacks(&reader));
    return read_samples(&reader,
                        import_thread(threads, recording, json_file_id(thread, "pid"),
                                      json_file_text(thread, "processName"),
                                      json_file_id(thread, "tid"), json_file_text(thread, "name")));
}

static struct error *read_firefox(const struct import_request *request, struct recording *recording)
{
    json_auto_t *root = NULL;
    TRY(json_file_parse(request, &root));
    const json_t *meta = json_object_get(root, "meta");
    recording->info.flags |= RECORDING_NAMED;
    recording->info.target = recording_intern_string(recording, json_file_text(meta, "product"));
    recording->info.start_date = json_file_scaled(json_object_get(meta, "startTime"), NS_PER_MS);
    json_file_read_origin(meta, recording);
    const json_t *list = json_object_get(root, "threads");
    if (!json_is_array(list))
        return error_create("it has no threads");
    AUTO(import_threads_deinit) struct import_threads threads = {0};
    for (size_t i = 0; i < json_array_size(list); i++)
        TRY(error_wrap(read_thread(root, json_array_get(list, i), &threads, recording),
                       "thread %zu", i + 1));
    return NULL;
}

static const struct importer firefox_importer = {
    .name = "firefox", .is_text = true, .recognise = recognise, .read = read_firefox};
REGISTRY_ADD(importer, firefox_importer);

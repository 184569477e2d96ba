/* The Firefox Profiler's processed format, and the Gecko format that it is made from. */
#include "base/clock.h"
#include "formats/amounts.h"
#include "formats/firefox/slabs.h"
#include "formats/firefox/tables.h"
#include <string.h>

enum {
    FIRST_WITH_CALL_ADDRESSES = 38, /* in place of return addresses */
    NEWEST_VERSION = 75
};

struct reader {
    struct recording *recording;
    const char *own_unit; /* if footfall wrote the file */
    struct firefox_tables tables;
    struct import_threads threads;
    struct amounts amounts;
    VECTOR(json_t *) processes; /* the whole, then those in it; it holds a reference to each */
    uint64_t stackless;
};

static void reader_deinit(struct reader *reader)
{
    firefox_tables_deinit(&reader->tables);
    import_threads_deinit(&reader->threads);
    amounts_deinit(&reader->amounts);
    vector_for_each(process, &reader->processes)
        json_decref(*process);
    vector_deinit(&reader->processes);
}

static int recognise(const uint8_t *bytes, size_t size)
{
    return json_file_has_key(bytes, size, "preprocessedProfileVersion") ||
                   json_file_has_key(bytes, size, "stackTable")
               ? 90
               : 0;
}

static int recognise_slabs(const uint8_t *bytes, size_t size)
{
    return slabs_recognise(bytes, size) ? 100 : 0;
}

/* Gives what a weight must be multiplied by. Threads whose units differ are events of their own. */
static struct error *choose_unit(struct reader *reader, const json_t *samples, uint16_t *kind,
                                 uint64_t *scale)
{
    const char *type = json_file_text(samples, "weightType") ?: "samples";
    bool is_time = strcmp(type, "tracing-ms") == 0;
    const char *unit = reader->own_unit ?: is_time ? "nanoseconds" : type;
    *scale = is_time ? NS_PER_MS : 1;
    return amounts_kind(&reader->amounts, unit, unit, kind);
}

/* `start` is the time that the process's times count from. */
static struct error *read_samples(struct reader *reader, const json_t *samples, thread_id thread,
                                  uint64_t start)
{
    size_t count = firefox_row_count(samples, "stack");
    struct amount amount = {.thread = thread, .time = start};
    uint64_t scale = 1, zero = json_file_moment(NULL, NS_PER_MS);
    if (count)
        TRY(choose_unit(reader, samples, &amount.kind, &scale));
    for (size_t i = 0; i < count; i++) {
        const json_t *delta = firefox_cell(samples, "timeDeltas", i);
        const json_t *weight = firefox_cell(samples, "weight", i);
        amount.time = (delta ? amount.time : start) - zero +
                      json_file_moment(delta ?: firefox_cell(samples, "time", i), NS_PER_MS);
        size_t stack = json_file_index(firefox_cell(samples, "stack", i));
        if (stack == SIZE_MAX) {
            reader->stackless++;
            continue;
        }
        if (stack >= reader->tables.stacks.count)
            return error_create("it refers to a stack that is missing");
        amount.stack = reader->tables.stacks.items[stack].as_leaf;
        amount.value = 1;
        if (weight && !json_is_null(weight) && !json_file_number(weight, &amount.value))
            return error_create("its weight %zu is no number", i + 1);
        amount.value *= scale;
        amounts_add(&reader->amounts, amount);
    }
    return NULL;
}

/* samply gives a second process of one number the id "123.1". */
static uint32_t task_id(const json_t *thread, const char *key)
{
    size_t id = json_file_index(json_object_get(thread, key));
    return id <= UINT32_MAX ? (uint32_t)id : 0;
}

static struct error *read_thread(struct reader *reader, const json_t *thread, uint64_t start)
{
    struct recording *recording = reader->recording;
    reader->tables.thread = thread;
    if (!json_object_get(reader->tables.shared, "stackTable"))
        TRY(firefox_tables_read(&reader->tables));
    if (firefox_row_count(json_object_get(thread, "markers"), "name"))
        recording_add_note(recording, "the file's markers were left out");
    if (firefox_row_count(json_object_get(thread, "jsAllocations"), "stack") ||
        firefox_row_count(json_object_get(thread, "nativeAllocations"), "stack"))
        recording_add_note(recording, "the file's allocations were left out");
    thread_id id = import_thread(&reader->threads, recording, task_id(thread, "pid"),
                                 json_file_text(thread, "processName"), task_id(thread, "tid"),
                                 json_file_text(thread, "name"));
    return read_samples(reader, json_object_get(thread, "samples"), id, start);
}

/* Old Gecko files have their libraries, and each child process, as JSON within a string. */
static struct error *unwrap(json_t *value, json_t **unwrapped)
{
    if (json_is_string(value))
        return json_file_parse(
            &(struct import_request){.bytes = (const uint8_t *)json_string_value(value),
                                     .size = json_string_length(value)},
            unwrapped);
    *unwrapped = json_incref(value);
    return NULL;
}

static struct error *add_process(struct reader *reader, json_t *process)
{
    json_t **added = vector_push(&reader->processes, NULL);
    TRY(unwrap(process, added));
    json_auto_t *libraries = NULL;
    TRY(unwrap(json_object_get(*added, "libs"), &libraries));
    json_object_set(*added, "libs", libraries);
    return NULL;
}

static struct error *read_process(struct reader *reader, const json_t *process)
{
    const json_t *threads = json_object_get(process, "threads");
    const json_t *children = json_object_get(process, "processes");
    uint64_t start =
        json_file_moment(json_object_get(json_object_get(process, "meta"), "startTime"), NS_PER_MS);
    reader->tables.library_list = json_object_get(process, "libs");
    reader->tables.shared = json_object_get(process, "shared");
    reader->tables.thread = NULL;
    if (json_object_get(reader->tables.shared, "stackTable"))
        TRY(firefox_tables_read(&reader->tables));
    for (size_t i = 0; i < json_array_size(threads); i++) {
        json_t *thread = json_array_get(threads, i);
        TRY(error_wrap(json_is_string(thread) ? add_process(reader, thread)
                                              : read_thread(reader, thread, start),
                       "thread %zu", i + 1));
    }
    for (size_t i = 0; i < json_array_size(children); i++)
        TRY(add_process(reader, json_array_get(children, i)));
    if (json_array_size(json_object_get(process, "counters")))
        recording_add_note(reader->recording, "the file's counters were left out");
    return NULL;
}

static struct error *read_firefox(const struct import_request *request, struct recording *recording)
{
    json_auto_t *whole = NULL;
    TRY(slabs_recognise(request->bytes, request->size) ? slabs_parse(request, &whole)
                                                       : json_file_parse(request, &whole));
    json_t *root = json_object_get(whole, "profile") ?: whole; /* as the old DevTools saved it */
    const json_t *meta = json_object_get(root, "meta");
    if (!json_is_array(json_object_get(root, "threads")))
        return error_create("it has no threads");
    recording->info.flags |= RECORDING_NAMED;
    recording->info.target = recording_intern_string(recording, json_file_text(meta, "product"));
    recording->info.start_date = json_file_scaled(json_object_get(meta, "startTime"), NS_PER_MS);
    uint32_t version = json_file_id(meta, "preprocessedProfileVersion");
    if (version > NEWEST_VERSION)
        recording_add_note(recording, "the file is of version %u, and was read as version %d",
                           version, NEWEST_VERSION);
    AUTO(reader_deinit)
    struct reader reader = {.recording = recording,
                            .own_unit = json_file_read_origin(meta, recording),
                            .tables = {{recording, request->binaries},
                                       .has_return_addresses = version < FIRST_WITH_CALL_ADDRESSES},
                            .amounts = {recording}};
    TRY(add_process(&reader, root));
    for (size_t i = 0; i < reader.processes.count; i++)
        TRY(read_process(&reader, reader.processes.items[i]));
    import_note_count(recording, reader.stackless, "samples without a stack, left out");
    return amounts_finish(&reader.amounts);
}

static const struct importer firefox_importer = {
    .name = "firefox", .is_text = true, .recognise = recognise, .read = read_firefox};
REGISTRY_ADD(importer, firefox_importer);

static const struct importer firefox_slabs_importer = {
    .name = "firefox", .recognise = recognise_slabs, .read = read_firefox};
REGISTRY_ADD(importer, firefox_slabs_importer);

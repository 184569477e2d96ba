/*
 * The slices of Chrome's trace event format. footfall's own say what each counted; any other file
 * gives each stack the time that it was innermost.
 */
#include "base/buffer.h"
#include "base/clock.h"
#include "formats/json_file.h"
#include <ctype.h>
#include <string.h>

/* A process or a thread. In place of its number, a file may give a name. */
struct task {
    uint32_t id;
    const char *name; /* a string of the JSON, or NULL */
    size_t process;   /* of a thread: an index in `tasks` */
    size_t open;      /* a thread's innermost open slice, plus one */
};

struct slice {
    size_t thread; /* an index in `tasks` */
    uint64_t start, end;
    size_t order;  /* in the file, of its beginning */
    size_t parent; /* an index plus one, where the file says; else 0 */
    location_id location;
    uint64_t self;
    struct import_stack stack;
};

struct reader {
    struct recording *recording;
    bool is_ours;
    VECTOR(struct slice) slices;
    VECTOR(struct task) tasks;
    struct map known_tasks; /* -> an index plus one */
    uint64_t last_time;
};

static void reader_deinit(struct reader *reader)
{
    vector_deinit(&reader->slices);
    vector_deinit(&reader->tasks);
    map_deinit(&reader->known_tasks);
}

static int recognise(const uint8_t *bytes, size_t size)
{
    return json_file_has(bytes, size, "\"traceEvents\"") || json_file_has(bytes, size, "\"ph\"")
               ? 80
               : 0;
}

static size_t find_task(struct reader *reader, const json_t *event, const char *key, size_t process)
{
    const char *text = json_file_text(event, key);
    bool is_named = text && text[strspn(text, "0123456789")];
    struct task task = {is_named ? 0 : json_file_id(event, key), is_named ? text : NULL, process};
    struct map_entry *known =
        map_at(&reader->known_tasks,
               hash_pair(process, is_named ? hash_bytes(text, strlen(text)) : task.id));
    if (!known->value) {
        vector_push(&reader->tasks, task);
        known->value = reader->tasks.count;
    }
    return known->value - 1;
}

static void read_name(struct reader *reader, const json_t *event, struct task *thread)
{
    const char *what = json_file_text(event, "name");
    const char *name = json_file_text(json_object_get(event, "args"), "name");
    if (what && strcmp(what, "process_name") == 0)
        reader->tasks.items[thread->process].name = name;
    else if (what && strcmp(what, "thread_name") == 0)
        thread->name = name;
}

static void read_event(struct reader *reader, const json_t *event)
{
    const char *phase = json_file_text(event, "ph");
    size_t process = find_task(reader, event, "pid", SIZE_MAX);
    struct slice slice = {.thread = find_task(reader, event, "tid", process),
                          .start = json_file_moment(json_object_get(event, "ts"), NS_PER_US),
                          .order = reader->slices.count};
    struct task *thread = &reader->tasks.items[slice.thread];
    char kind = (char)(phase ? phase[0] : 0);
    if (kind == 'M') {
        read_name(reader, event, thread);
        return;
    }
    reader->last_time = MAX(reader->last_time, slice.start);
    if (kind == 'B' || kind == 'X') {
        slice.location =
            import_named(reader->recording, reader->is_ours ? json_file_text(event, "cat") : NULL,
                         json_file_text(event, "name"), NULL, 0);
        slice.end = kind == 'B'
                        ? UINT64_MAX
                        : slice.start + json_file_scaled(json_object_get(event, "dur"), NS_PER_US);
        reader->last_time = MAX(reader->last_time, kind == 'X' ? slice.end : 0);
        slice.parent = thread->open;
        vector_push(&reader->slices, slice);
        thread->open = kind == 'B' ? reader->slices.count : thread->open;
    } else if (kind == 'E' && thread->open) {
        struct slice *ended = &reader->slices.items[thread->open - 1];
        ended->end = MAX(slice.start, ended->start);
        ended->self = json_file_scaled(json_object_get(json_object_get(event, "args"), "self"), 1);
        thread->open = ended->parent;
    } else {
        recording_add_to_counter(reader->recording, "skipped_events", 1);
        recording_add_note(
            reader->recording,
            "only slices were read, not instants, counters, flows or asynchronous events");
    }
}

/* Each slice comes after the one that holds it. */
static int compare_slices(const void *left_slice, const void *right_slice)
{
    const struct slice *left = left_slice;
    const struct slice *right = right_slice;
    int order = COMPARE(left->thread, right->thread);
    if (!order)
        order = left->start != right->start ? COMPARE(left->start, right->start)
                                            : COMPARE(right->end, left->end);
    return order ? order : COMPARE(left->order, right->order);
}

/* Other tools' slices come in any order, so their times decide which holds which. */
static void nest_by_time(struct reader *reader)
{
    vector_for_each(slice, &reader->slices)
        slice->end = slice->end == UINT64_MAX ? reader->last_time : slice->end;
    vector_sort(&reader->slices, compare_slices);
    struct slice *slices = reader->slices.items;
    for (size_t i = 0; i < reader->slices.count; i++) {
        struct slice *slice = &slices[i];
        size_t parent = i && slice[-1].thread == slice->thread ? i : 0;
        while (parent && slices[parent - 1].end <= slice->start)
            parent = slices[parent - 1].parent;
        slice->parent = parent;
        slice->end = parent ? MIN(slice->end, slices[parent - 1].end) : slice->end;
        slice->self = slice->end - slice->start;
        if (parent)
            slices[parent - 1].self -= slice->self;
    }
}

static struct error *add_samples(struct reader *reader)
{
    AUTO(import_threads_deinit) struct import_threads threads = {0};
    vector_for_each(slice, &reader->slices) {
        struct import_stack caller = slice->parent ? reader->slices.items[slice->parent - 1].stack
                                                   : (struct import_stack){0};
        slice->stack = import_stack_push(reader->recording, caller, slice->location);
        const struct task *task = &reader->tasks.items[slice->thread];
        const struct task *process = &reader->tasks.items[task->process];
        thread_id thread = import_thread(&threads, reader->recording, process->id, process->name,
                                         task->id, task->name);
        TRY(import_sample(
            reader->recording, slice->stack,
            (struct sample){.count = slice->self, .weight = slice->self, .thread = thread}));
    }
    return NULL;
}

static size_t without_last(const uint8_t *bytes, size_t size, uint8_t last)
{
    while (size && isspace(bytes[size - 1]))
        size--;
    return size - (size && bytes[size - 1] == last);
}

/* So that a tracer can stop at any event, a bare list may end in a comma, and need not be closed.
 */
static struct error *parse(const struct import_request *request, json_t **root)
{
    struct error *error = json_file_parse(request, root);
    if (!error || request->size > JSON_FILE_LIMIT)
        return error;
    size_t size = without_last(request->bytes, request->size, ']');
    AUTO(buffer_deinit) struct buffer text = {0};
    buffer_append(&text, request->bytes, without_last(request->bytes, size, ','));
    buffer_append_byte(&text, ']');
    const struct import_request closed = {.bytes = text.bytes, .size = text.size};
    if (error_discard(json_file_parse(&closed, root)))
        return error;
    error_destroy(error);
    return NULL;
}

static struct error *read_chrome(const struct import_request *request, struct recording *recording)
{
    json_auto_t *root = NULL;
    TRY(parse(request, &root));
    const json_t *events = json_is_array(root) ? root : json_object_get(root, "traceEvents");
    if (!json_is_array(events))
        return error_create("it has no list of events");
    recording->info.flags |= RECORDING_NAMED | RECORDING_NO_TIMES;
    AUTO(reader_deinit)
    struct reader reader = {recording,
                            json_file_read_origin(json_object_get(root, "otherData"), recording)};
    for (size_t i = 0; i < json_array_size(events); i++)
        read_event(&reader, json_array_get(events, i));
    if (!reader.is_ours) {
        import_set_unit(recording, "nanoseconds");
        nest_by_time(&reader);
    }
    return add_samples(&reader);
}

static const struct importer chrome_importer = {
    .name = "chrome", .is_text = true, .recognise = recognise, .read = read_chrome};
REGISTRY_ADD(importer, chrome_importer);

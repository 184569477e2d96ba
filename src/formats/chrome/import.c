/*
 * The slices of Chrome's trace event format. footfall's own say what each counted; any other file
 * gives each stack the time that it was innermost.
 */
#include "base/clock.h"
#include "formats/json_file.h"
#include <string.h>

struct slice {
    uint32_t pid, tid;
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
    struct map open;                        /* a track -> its innermost open slice, plus one */
    struct map process_names, thread_names; /* -> strings of the JSON */
    uint64_t last_time;
};

static void reader_deinit(struct reader *reader)
{
    vector_deinit(&reader->slices);
    map_deinit(&reader->open);
    map_deinit(&reader->process_names);
    map_deinit(&reader->thread_names);
}

static int recognise(const uint8_t *bytes, size_t size)
{
    return json_file_has(bytes, size, "\"traceEvents\"") || json_file_has(bytes, size, "\"ph\":")
               ? 80
               : 0;
}

static void read_name(struct reader *reader, const json_t *event, uint32_t pid, uint32_t tid)
{
    const char *what = json_file_text(event, "name");
    const char *name = json_file_text(json_object_get(event, "args"), "name");
    if (what && strcmp(what, "process_name") == 0)
        map_at(&reader->process_names, pid)->pointer = (char *)name;
    else if (what && strcmp(what, "thread_name") == 0)
        map_at(&reader->thread_names, map_key(pid, tid))->pointer = (char *)name;
}

static void read_event(struct reader *reader, const json_t *event)
{
    const char *phase = json_file_text(event, "ph");
    struct slice slice = {.pid = json_file_id(event, "pid"),
                          .tid = json_file_id(event, "tid"),
                          .start = json_file_scaled(json_object_get(event, "ts"), NS_PER_US),
                          .order = reader->slices.count};
    struct map_entry *open = map_at(&reader->open, map_key(slice.pid, slice.tid));
    char kind = (char)(phase ? phase[0] : 0);
    reader->last_time = MAX(reader->last_time, slice.start);
    if (kind == 'M') {
        read_name(reader, event, slice.pid, slice.tid);
    } else if (kind == 'B' || kind == 'X') {
        slice.location =
            import_named(reader->recording, reader->is_ours ? json_file_text(event, "cat") : NULL,
                         json_file_text(event, "name"), NULL, 0);
        slice.end = kind == 'B'
                        ? UINT64_MAX
                        : slice.start + json_file_scaled(json_object_get(event, "dur"), NS_PER_US);
        slice.parent = open->value;
        vector_push(&reader->slices, slice);
        open->value = kind == 'B' ? reader->slices.count : open->value;
    } else if (kind == 'E' && open->value) {
        struct slice *ended = &reader->slices.items[open->value - 1];
        ended->end = MAX(slice.start, ended->start);
        ended->self = json_file_scaled(json_object_get(json_object_get(event, "args"), "self"), 1);
        open->value = ended->parent;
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
    int order = COMPARE(map_key(left->pid, left->tid), map_key(right->pid, right->tid));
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
        size_t parent = i && slice[-1].pid == slice->pid && slice[-1].tid == slice->tid ? i : 0;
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
        thread_id thread =
            import_thread(&threads, reader->recording, slice->pid,
                          map_pointer(&reader->process_names, slice->pid), slice->tid,
                          map_pointer(&reader->thread_names, map_key(slice->pid, slice->tid)));
        TRY(import_sample(
            reader->recording, slice->stack,
            (struct sample){.count = slice->self, .weight = slice->self, .thread = thread}));
    }
    return NULL;
}

static struct error *read_chrome(const struct import_request *request, struct recording *recording)
{
    json_auto_t *root = NULL;
    TRY(json_file_parse(request, &root));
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

/* Chrome's trace event format: sorts its events into names, slices and samples. */
#include "base/clock.h"
#include "formats/chrome/slices.h"
#include "formats/chrome/v8.h"
#include <ctype.h>
#include <string.h>

/* What is left out, by the phases of its events. */
static const struct {
    const char *phases, *name;
} other_events[] = {
    {"iIR", "instant"}, {"C", "counter"},   {"benSTpF", "asynchronous"},
    {"stf", "flow"},    {"BEX", "untimed"}, {"", "other"},
};

/* An event that holds samples. They are read once all are known, in order of time. */
struct sample_event {
    uint64_t time;
    size_t order;
    const json_t *event;
};

/* The samples of one V8 profile, or those of one thread that refer to the file's "stackFrames". */
struct sampled_thread {
    size_t thread;
    bool uses_stack_frames;
    struct v8_profile profile;
};

struct reader {
    struct recording *recording;
    struct chrome_tasks tasks;
    struct slices slices;
    VECTOR(struct sample_event) sample_events;
    VECTOR(struct sampled_thread) sampled;
    struct map sampled_indexes; /* plus one */
    uint64_t last_time;
    uint64_t left_out[COUNT_OF(other_events)];
};

static void reader_deinit(struct reader *reader)
{
    chrome_tasks_deinit(&reader->tasks);
    slices_deinit(&reader->slices);
    vector_deinit(&reader->sample_events);
    vector_for_each(sampled, &reader->sampled)
        v8_profile_deinit(&sampled->profile);
    vector_deinit(&reader->sampled);
    map_deinit(&reader->sampled_indexes);
}

static int recognise(const uint8_t *bytes, size_t size)
{
    return json_file_has_key(bytes, size, "traceEvents") || json_file_has_key(bytes, size, "ph") ||
                   json_file_has_key(bytes, size, "sf")
               ? 80
               : 0;
}

static uint64_t time_of(const json_t *event)
{
    return json_file_moment(json_object_get(event, "ts"), NS_PER_US);
}

static const json_t *data_of(const json_t *event)
{
    return json_object_get(json_object_get(event, "args"), "data");
}

static bool is_called(const json_t *event, const char *name)
{
    return strcmp(json_file_text(event, "name") ?: "", name) == 0;
}

static void keep_samples(struct reader *reader, const json_t *event)
{
    vector_push(&reader->sample_events,
                (struct sample_event){time_of(event), reader->sample_events.count, event});
}

static void read_event(struct reader *reader, const json_t *event)
{
    char phase = *(json_file_text(event, "ph") ?: "");
    if (phase == 'M') {
        chrome_tasks_name(&reader->tasks, event);
        return;
    }
    if (json_object_get(event, "ts"))
        reader->last_time = MAX(reader->last_time, time_of(event));
    if ((phase == 'B' || phase == 'E' || phase == 'X') && slices_add(&reader->slices, event, phase))
        return;
    if (json_object_get(data_of(event), "cpuProfile") ||
        (phase == 'P' && (is_called(event, "Profile") || is_called(event, "ProfileChunk") ||
                          json_object_get(event, "sf")))) {
        keep_samples(reader, event);
    } else if (json_object_size(event)) { /* some tracers end their list with {} */
        size_t kind = 0;
        while (*other_events[kind].phases && !(phase && strchr(other_events[kind].phases, phase)))
            kind++;
        reader->left_out[kind]++;
    }
}

static void note_what_is_left_out(const struct reader *reader, const json_t *root)
{
    AUTO(buffer_deinit) struct buffer list = {0};
    for (size_t i = 0; i < COUNT_OF(other_events); i++) {
        if (!reader->left_out[i])
            continue;
        buffer_printf(&list, "%s%s %s", list.size ? ", " : "", text_count(reader->left_out[i]).text,
                      other_events[i].name);
        recording_add_to_counter(reader->recording, "skipped_events", reader->left_out[i]);
    }
    if (list.size)
        recording_add_note(reader->recording, "events that were left out: %s",
                           buffer_string(&list));
    if (json_string_length(json_object_get(root, "systemTraceEvents")))
        recording_add_note(reader->recording, "the file's ftrace text was left out");
}

/* A profile's first event comes from the thread that it samples, and the rest from the sampler.
 * NULL for a chunk of one that began before the trace: its thread and its early frames
 * are unknown. */
static struct sampled_thread *find_sampled(struct reader *reader, const json_t *event,
                                           bool uses_stack_frames)
{
    size_t thread = chrome_tasks_find(&reader->tasks, event);
    const json_t *id = uses_stack_frames ? NULL : json_object_get(event, "id");
    uint64_t key = id ? hash_pair(reader->tasks.items.items[thread].process, json_file_key(id))
                      : hash_pair(thread, uses_stack_frames);
    struct map_entry *entry = map_at(&reader->sampled_indexes, key);
    if (!entry->value && is_called(event, "ProfileChunk"))
        return NULL;
    if (!entry->value || is_called(event, "Profile")) {
        vector_push(&reader->sampled,
                    (struct sampled_thread){thread, uses_stack_frames, {.time = time_of(event)}});
        entry->value = reader->sampled.count;
    }
    return &reader->sampled.items[entry->value - 1];
}

static int compare_sample_events(const void *left_event, const void *right_event)
{
    const struct sample_event *left = left_event, *right = right_event;
    return COMPARE(left->time, right->time) ?: COMPARE(left->order, right->order);
}

static struct error *gather_samples(struct reader *reader)
{
    vector_sort(&reader->sample_events, compare_sample_events);
    uint64_t orphans = 0;
    vector_for_each(kept, &reader->sample_events) {
        const json_t *data = data_of(kept->event), *part = json_object_get(data, "cpuProfile");
        bool is_v8 =
            part || is_called(kept->event, "Profile") || is_called(kept->event, "ProfileChunk");
        struct sampled_thread *sampled = find_sampled(reader, kept->event, !is_v8);
        if (!sampled) {
            orphans += json_array_size(json_object_get(part, "samples"));
            continue;
        }
        struct v8_profile *profile = &sampled->profile;
        const json_t *start =
            json_object_get(data, "startTime") ?: json_object_get(part, "startTime");
        if (start)
            profile->time = json_file_moment(start, NS_PER_US);
        if (is_v8)
            TRY(v8_profile_add(profile, reader->recording, part,
                               json_object_get(data, "timeDeltas") ? data : part));
        else
            vector_push(&profile->samples,
                        (struct timed_sample){kept->time,
                                              json_file_key(json_object_get(kept->event, "sf"))});
    }
    import_note_count(reader->recording, orphans,
                      "samples left out, since their profile began before the trace");
    return NULL;
}

static int compare_starts(const void *left_thread, const void *right_thread)
{
    const struct sampled_thread *left = left_thread, *right = right_thread;
    const timed_sample_vector *first = &left->profile.samples, *second = &right->profile.samples;
    return COMPARE(left->thread, right->thread)
               ?: COMPARE(first->count ? first->items->time : 0,
                          second->count ? second->items->time : 0);
}

/* Two profilers that sample a thread at once, such as the tracer's and an inspector's, would
 * count its time twice. The one with more samples stays. */
static void drop_simultaneous_profiles(struct reader *reader)
{
    vector_sort(&reader->sampled, compare_starts);
    struct sampled_thread *kept = NULL;
    uint64_t dropped = 0;
    vector_for_each(sampled, &reader->sampled) {
        timed_sample_vector *samples = &sampled->profile.samples;
        if (!samples->count)
            continue;
        if (kept && kept->thread == sampled->thread &&
            samples->items->time < vector_last(&kept->profile.samples)->time) {
            timed_sample_vector *fewer =
                samples->count > kept->profile.samples.count ? &kept->profile.samples : samples;
            dropped += fewer->count;
            fewer->count = 0;
        }
        kept = samples->count ? sampled : kept;
    }
    import_note_count(reader->recording, dropped,
                      "samples left out, since another profile covers their thread at that time");
}

static void read_stack_frames(struct frame_tree *tree, struct recording *recording, json_t *frames)
{
    for (void *next = json_object_iter(frames); next; next = json_object_iter_next(frames, next)) {
        const char *id = json_object_iter_key(next);
        const json_t *frame = json_object_iter_value(next),
                     *parent = json_object_get(frame, "parent");
        *frame_tree_at(tree, hash_bytes(id, strlen(id))) = (struct frame_node){
            .location = import_named(recording, NULL, json_file_text(frame, "name"), NULL, 0),
            .has_parent = parent && !json_is_null(parent),
            .parent = json_file_key(parent)};
    }
}

/* Samples come first. Beside slices they count their time, as those do. */
static struct error *add_samples_and_slices(struct reader *reader, const json_t *root)
{
    struct recording *recording = reader->recording;
    TRY(gather_samples(reader));
    drop_simultaneous_profiles(reader);
    bool has_samples = false;
    vector_for_each(sampled, &reader->sampled)
        has_samples |= sampled->profile.samples.count > 0;
    if (has_samples)
        recording_add_event(recording, "cpu", "nanoseconds", 0, 0);
    if (!has_samples || reader->slices.items.count) {
        import_add_unit(recording, has_samples ? "slices" : "nanoseconds", "nanoseconds");
        recording->info.flags |= RECORDING_NO_TIMES;
    }
    AUTO(frame_tree_deinit) struct frame_tree frames = {0};
    read_stack_frames(&frames, recording, json_object_get(root, "stackFrames"));
    vector_for_each(sampled, &reader->sampled)
        TRY(timed_samples_import(&sampled->profile.samples,
                                 sampled->uses_stack_frames ? &frames : &sampled->profile.tree,
                                 recording, chrome_tasks_thread(&reader->tasks, sampled->thread)));
    return slices_finish(&reader->slices, reader->last_time, has_samples);
}

static size_t without_last(const uint8_t *bytes, size_t size, uint8_t last)
{
    while (size && isspace(bytes[size - 1]))
        size--;
    return size - (size && bytes[size - 1] == last);
}

/* So that a tracer can stop at any event, a bare list may end in a comma, or not be closed. */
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
    const json_t *samples = json_object_get(root, "samples");
    if (!json_is_array(events) && !json_is_array(samples))
        return error_create("it has no list of events");
    recording->info.flags |= RECORDING_NAMED;
    const char *own_unit = json_file_read_origin(json_object_get(root, "otherData"), recording);
    AUTO(reader_deinit) struct reader reader = {recording, {recording}, {&reader.tasks, own_unit}};
    for (size_t i = 0; i < json_array_size(events); i++)
        read_event(&reader, json_array_get(events, i));
    for (size_t i = 0; i < json_array_size(samples); i++)
        keep_samples(&reader, json_array_get(samples, i));
    note_what_is_left_out(&reader, root);
    if (!own_unit)
        return add_samples_and_slices(&reader, root);
    recording->info.flags |= RECORDING_NO_TIMES;
    import_set_unit(recording, own_unit);
    return slices_finish(&reader.slices, 0, 0);
}

static const struct importer chrome_importer = {
    .name = "chrome", .is_text = true, .recognise = recognise, .read = read_chrome};
REGISTRY_ADD(importer, chrome_importer);

/* speedscope's own format, sampled or evented: one number a stack, in each profile's unit. */
#include "base/clock.h"
#include "formats/amounts.h"
#include "formats/json_file.h"
#include <string.h>

static const struct unit {
    const char *name, *ours;
    uint64_t scale;
} units[] = {
    {"none", "samples", 1},
    {"bytes", "bytes", 1},
    {"nanoseconds", "nanoseconds", 1},
    {"microseconds", "nanoseconds", NS_PER_US},
    {"milliseconds", "nanoseconds", NS_PER_MS},
    {"seconds", "nanoseconds", NS_PER_SECOND},
};

struct reader {
    struct recording *recording;
    u32_vector frames; /* location_id by the file's index */
    struct import_threads threads;
    const char *own_unit; /* if footfall wrote the file */
    struct amounts amounts;
    struct amount next; /* has the thread and the kind of the profile that is being read */
    uint64_t scale;
};

static void reader_deinit(struct reader *reader)
{
    vector_deinit(&reader->frames);
    import_threads_deinit(&reader->threads);
    amounts_deinit(&reader->amounts);
}

static int recognise(const uint8_t *bytes, size_t size)
{
    return json_file_has_key(bytes, size, "profiles") && json_file_has_key(bytes, size, "shared") &&
                   json_file_has_key(bytes, size, "frames") && !json_file_has_key(bytes, size, "ph")
               ? 90
               : 0;
}

static struct error *push_frame(struct reader *reader, const json_t *index,
                                struct import_stack *stack)
{
    if (json_file_index(index) >= reader->frames.count)
        return error_create("it refers to a frame that is missing");
    *stack =
        import_stack_push(reader->recording, *stack, reader->frames.items[json_file_index(index)]);
    return NULL;
}

static void add_amount(struct reader *reader, struct import_stack stack, long double value)
{
    reader->next.stack = stack;
    reader->next.value = value * reader->scale;
    amounts_add(&reader->amounts, reader->next);
}

static struct error *read_sampled(struct reader *reader, const json_t *profile)
{
    const json_t *samples = json_object_get(profile, "samples");
    const json_t *weights = json_object_get(profile, "weights");
    if (!json_is_array(samples))
        return error_create("it has neither samples nor events");
    if (weights && json_array_size(samples) != json_array_size(weights))
        return error_create("its samples and weights differ in number");
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *frames = json_array_get(samples, i);
        struct import_stack stack = {0};
        for (size_t j = 0; j < json_array_size(frames); j++)
            TRY(push_frame(reader, json_array_get(frames, j), &stack));
        long double weight = 1;
        if (weights && !json_file_number(json_array_get(weights, i), &weight))
            return error_create("its weight %zu is no number", i + 1);
        add_amount(reader, stack, weight);
    }
    return NULL;
}

struct open_frame {
    struct import_stack stack;
    size_t frame;
};

static struct error *read_evented(struct reader *reader, const json_t *profile)
{
    const json_t *events = json_object_get(profile, "events");
    AUTO(vector_deinit) VECTOR(struct open_frame) open = {0};
    long double last = 0, at;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i), *frame = json_object_get(event, "frame");
        bool opens = strcmp(json_file_text(event, "type") ?: "", "O") == 0;
        if (!json_file_number(json_object_get(event, "at"), &at) || (i && at < last))
            return error_create("its event %zu is out of order", i + 1);
        if (!opens && (!open.count || vector_last(&open)->frame != json_file_index(frame)))
            return error_create("its event %zu closes a frame that is not the innermost", i + 1);
        struct import_stack stack =
            open.count ? vector_last(&open)->stack : (struct import_stack){0};
        add_amount(reader, stack, open.count ? at - last : 0);
        last = at;
        if (opens) {
            TRY(push_frame(reader, frame, &stack));
            vector_push(&open, (struct open_frame){stack, json_file_index(frame)});
        } else {
            open.count--;
        }
    }
    if (!open.count)
        return NULL;
    recording_add_note(reader->recording,
                       "frames that are never closed count until the profile ends");
    if (json_file_number(json_object_get(profile, "endValue"), &at) && at > last)
        add_amount(reader, vector_last(&open)->stack, at - last);
    return NULL;
}

/* Profiles whose units do not add up are events of their own. */
static struct error *choose_unit(struct reader *reader, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(name, units[i].name) != 0)
            continue;
        const char *unit = reader->own_unit ?: units[i].ours;
        reader->scale = units[i].scale;
        return amounts_kind(&reader->amounts, unit, unit, &reader->next.kind);
    }
    return error_create("it has no unit that speedscope knows");
}

static struct error *read_profile(struct reader *reader, const json_t *profile)
{
    TRY(choose_unit(reader, json_file_text(profile, "unit") ?: "none"));
    const json_t *identity = json_object_get(profile, "footfall");
    reader->next.thread = import_thread(
        &reader->threads, reader->recording, json_file_id(identity, "pid"),
        json_file_text(identity, "process"), json_file_id(identity, "tid"),
        identity ? json_file_text(identity, "thread") : json_file_text(profile, "name"));
    return json_object_get(profile, "events") ? read_evented(reader, profile)
                                              : read_sampled(reader, profile);
}

static struct error *read_speedscope(const struct import_request *request,
                                     struct recording *recording)
{
    json_auto_t *root = NULL;
    TRY(json_file_parse(request, &root));
    recording->info.flags |= RECORDING_NAMED | RECORDING_NO_TIMES;
    AUTO(reader_deinit)
    struct reader reader = {.recording = recording,
                            .own_unit = json_file_read_origin(root, recording),
                            .amounts = {recording}};
    const json_t *frames = json_object_get(json_object_get(root, "shared"), "frames");
    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *frame = json_array_get(frames, i);
        vector_push(&reader.frames,
                    import_named(recording, json_file_text(frame, "module"),
                                 json_file_text(frame, "name"), json_file_text(frame, "file"),
                                 json_file_id(frame, "line")));
    }
    const json_t *profiles = json_object_get(root, "profiles");
    if (!json_is_array(profiles))
        return error_create("it has no profiles");
    for (size_t i = 0; i < json_array_size(profiles); i++)
        TRY(error_wrap(read_profile(&reader, json_array_get(profiles, i)), "profile %zu", i + 1));
    return amounts_finish(&reader.amounts);
}

static const struct importer speedscope_importer = {
    .name = "speedscope", .is_text = true, .recognise = recognise, .read = read_speedscope};
REGISTRY_ADD(importer, speedscope_importer);

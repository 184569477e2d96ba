#include "formats/importer.h"

#include "base/text.h"
#include "binary/symbols/demangle.h"
#include "recording/model/lookup.h"
#include <string.h>

#define TOTAL_LIMIT ((uint64_t)INT64_MAX)

void import_threads_deinit(struct import_threads *threads)
{
    map_deinit(&threads->processes);
    map_deinit(&threads->threads);
}

thread_id import_thread(struct import_threads *threads, struct recording *recording, uint32_t pid,
                        const char *process_name, uint32_t tid, const char *name)
{
    string_id wanted = recording_intern_string(recording, process_name);
    struct map_entry *entry = map_at(&threads->processes, map_key(pid, pid ? 0 : wanted));
    if (!entry->value) {
        struct process process = {.pid = pid, .name = recording_intern_string(recording, name)};
        entry->value = recording_add_process(recording, &process);
    }
    if (wanted)
        recording->processes.items[entry->value].name = wanted;

    struct thread thread = {.process = (process_id)entry->value,
                            .tid = tid,
                            .name = recording_intern_string(recording, name)};
    entry = map_at(&threads->threads, hash_pair(map_key(thread.process, tid), thread.name));
    if (!entry->value)
        entry->value = recording_add_thread(recording, &thread);
    return (thread_id)entry->value;
}

static bool is_marker(const char *name)
{
    return name[0] == '[' &&
           (strcmp(name, MARKER_TRUNCATED) == 0 || strcmp(name, MARKER_ESTIMATED) == 0 ||
            strcmp(name, MARKER_NOT_OBSERVED) == 0);
}

struct function import_function(struct recording *recording, const char *name)
{
    struct function function = {.name = recording_intern_string(recording, name),
                                .flags = is_marker(name) ? FUNCTION_MARKER : 0};
    if (!text_starts_with(name, "_Z") && !text_starts_with(name, "_R") && !strstr(name, "@GLIBC"))
        return function;
    AUTO_FREE char *demangled = demangle(name);
    if (strcmp(demangled, name) != 0) {
        function.linkage_name = function.name;
        function.name = recording_intern_string(recording, demangled);
    }
    return function;
}

location_id import_named_in(struct recording *recording, const char *module, const char *name,
                            const char *file, struct frame frame)
{
    struct function function = import_function(recording, name && *name ? name : "[unknown]");
    function.file = recording_intern_string(recording, file);
    if (module && *module) {
        struct module row = {.path = recording_intern_string(recording, module)};
        function.module = recording_intern_module(recording, &row);
    }
    frame.function = recording_intern_function(recording, &function);
    return recording_intern_location(recording, function.module,
                                     recording_intern_frame(recording, &frame), LOCATION_NAMED);
}

location_id import_named(struct recording *recording, const char *module, const char *name,
                         const char *file, uint32_t line)
{
    struct frame frame = {.file = recording_intern_string(recording, file), .line = line};
    return import_named_in(recording, module, name, file, frame);
}

location_id import_addressed(struct map *named, struct recording *recording,
                             struct location location, frame_id frame)
{
    if (location.kind != LOCATION_NAMED) {
        uint64_t address = location_instruction(&location);
        struct map_entry *name = map_at(named, hash_pair(location.module, address));
        if (!name->value && address != UINT64_MAX) {
            name->value = frame;
            vector_push(&recording->spans, (struct span){location.module, frame, address, 1});
        }
        if (name->value == frame)
            return recording_intern_location(recording, location.module, location.address,
                                             location.kind);
    }
    return recording_intern_location(recording, location.module, frame, LOCATION_NAMED);
}

const char *import_perf_unit(const char *name)
{
    if (strstr(name, "cpu-clock") || strstr(name, "task-clock"))
        return "nanoseconds";
    if (strstr(name, "cycles"))
        return "cycles";
    return text_starts_with(name, "instructions") ? "instructions" : "events";
}

struct error *import_event(struct recording *recording, const char *name, const char *unit,
                           uint16_t *event)
{
    string_id wanted = recording_intern_string(recording, name);
    for (*event = 0; *event < recording->events.count; ++*event)
        if (recording->events.items[*event].name == wanted)
            return NULL;
    if (*event == IMPORT_EVENT_LIMIT)
        return error_create("it has more than %d kinds of event", IMPORT_EVENT_LIMIT);
    *event = recording_add_event(recording, name, unit, 0, 0);
    return NULL;
}

void import_add_unit(struct recording *recording, const char *name, const char *unit)
{
    recording_add_event(recording, name, unit, 0, 0);
    if (strcmp(unit, "samples") != 0)
        recording->info.flags |= RECORDING_COUNTS_IN_UNIT;
}

/* "" unless the location is only a name. */
static const char *name_of(const struct recording *recording, location_id id)
{
    const struct location *location = &recording->locations.items[id];
    if (location->kind != LOCATION_NAMED)
        return "";
    return recording_string(recording,
                            lookup_function(recording, (frame_id)location->address)->name);
}

struct import_stack import_stack_push(struct recording *recording, struct import_stack caller,
                                      location_id location)
{
    struct import_stack stack = caller;
    const char *name = caller.id ? "" : name_of(recording, location);
    if (strcmp(name, MARKER_ESTIMATED) == 0)
        stack.estimated = true;
    else if (strcmp(name, MARKER_TRUNCATED) == 0)
        stack.cut = true;
    else if (strcmp(name, MARKER_NOT_OBSERVED) == 0)
        stack.not_observed = true;
    else if (stack.depth <= IMPORT_DEPTH_LIMIT && ++stack.depth)
        stack.id = recording_intern_stack(recording, caller.id, location);
    return stack;
}

struct error *import_sample(struct recording *recording, struct import_stack stack,
                            struct sample sample)
{
    if (stack.depth > IMPORT_DEPTH_LIMIT)
        return error_create("a stack has more than %s frames", text_count(IMPORT_DEPTH_LIMIT).text);
    if (sample.count > TOTAL_LIMIT - recording->totals.samples)
        return error_create("its counts add up to more than 2^63");
    if (!sample.count)
        return NULL;
    sample.stack = stack.id;
    sample.flags |= stack.estimated ? SAMPLE_ESTIMATED : 0;
    sample.end = stack.cut ? STACK_CUT_BEFORE_IMPORT : STACK_AS_IMPORTED;
    if (!stack.id && stack.not_observed) {
        sample.end = STACK_NOT_OBSERVED;
    } else if (!stack.id && !stack.cut) {
        location_id unknown = import_named(recording, NULL, NULL, NULL, 0);
        sample.stack = recording_intern_stack(recording, 0, unknown);
    }
    recording_add_sample(recording, &sample);
    return NULL;
}

struct error *import_refuse_difference(void)
{
    return error_remedy(error_create("it has negative values, as a difference does"),
                        "give the two profiles to `footfall diff`");
}

void import_leave_out_negative(struct recording *recording, const char *event)
{
    recording_add_note(recording, "%s was left out: it has negative values, as a difference does",
                       event);
}

void import_note_count(struct recording *recording, uint64_t count, const char *what)
{
    if (count)
        recording_add_note(recording, "%s: %s", what, text_count(count).text);
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(((const struct sample *)left)->time, ((const struct sample *)right)->time);
}

void import_sort_samples(struct recording *recording)
{
    for (size_t i = 1; i < recording->samples.count; i++) {
        if (recording->samples.items[i].time < recording->samples.items[i - 1].time) {
            vector_sort(&recording->samples, compare_times);
            return;
        }
    }
}

struct error *import_settle(struct recording *recording)
{
    if (!recording->events.count && recording->info.mode != MODE_TRACE)
        import_set_unit(recording, "samples");
    if (!recording->samples.count)
        return NULL;

    uint64_t total = 0;
    vector_for_each(sample, &recording->samples) {
        if (__builtin_add_overflow(total, sample->weight, &total))
            return error_create("its weights add up to more than 2^64");
    }
    import_sort_samples(recording);

    struct recording_info *info = &recording->info;
    uint64_t first = recording->samples.items[0].time;
    if ((!info->start_time && !info->end_time) || first < info->start_time)
        info->start_time = first;
    info->end_time = MAX(info->end_time, vector_last(&recording->samples)->time);
    return NULL;
}

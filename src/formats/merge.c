#include "formats/merge.h"

#include "analysis/profile.h"
#include "base/text.h"
#include "formats/importer.h"
#include "recording/model/lookup.h"
#include <string.h>

/* Where the first part begins on the sum's clock, with room for any date before it. */
#define ORIGIN (UINT64_C(1) << 62)

/* One part on its way into the sum. The vectors give the sum's id for each of the part's. */
struct merged_transfer {
    struct merger *merger;
    struct recording *sum, *part;
    uint64_t start; /* of the part, on the sum's clock */
    u32_vector events, modules, processes, threads, frames, locations, stacks;
};

static void transfer_deinit(struct merged_transfer *transfer)
{
    u32_vector *vectors[] = {&transfer->events,  &transfer->modules, &transfer->processes,
                             &transfer->threads, &transfer->frames,  &transfer->locations,
                             &transfer->stacks};
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        vector_deinit(vectors[i]);
}

void merger_deinit(struct merger *merger)
{
    recording_cleanup(&merger->sum);
    map_deinit(&merger->processes);
    map_deinit(&merger->threads);
    map_deinit(&merger->names);
}

static string_id move_string(const struct merged_transfer *transfer, string_id id)
{
    const struct blob *blob = &transfer->part->strings.items[id];
    return id ? recording_intern_bytes(transfer->sum, blob->bytes, blob->size) : 0;
}

static uint64_t move_time(const struct merged_transfer *transfer, uint64_t time)
{
    uint64_t start = transfer->part->info.start_time;
    return transfer->start + (time > start ? MIN(time - start, ORIGIN) : 0);
}

static uint64_t move_end_time(const struct merged_transfer *transfer, uint64_t time)
{
    return time ? move_time(transfer, time) : 0;
}

/* A fact about the whole stays only while every part agrees on it. */
static void agree(const struct merged_transfer *transfer, string_id *fact, string_id parts,
                  const char *otherwise)
{
    string_id moved = move_string(transfer, parts);
    bool agreed = !transfer->merger->parts || moved == *fact;
    *fact = agreed ? moved : recording_intern_string(transfer->sum, otherwise);
}

static void move_info(struct merged_transfer *transfer)
{
    struct merger *merger = transfer->merger;
    struct recording_info *info = &transfer->sum->info;
    const struct recording_info *part = &transfer->part->info;
    uint64_t date = MIN(part->start_date, ORIGIN - 1);
    if (!merger->origin_date)
        merger->origin_date = date;
    transfer->start = date ? ORIGIN + date - merger->origin_date : ORIGIN;
    if (!merger->parts) {
        *info = *part;
        info->start_time = info->end_time = transfer->start;
    }
    info->flags |= part->flags | RECORDING_NAMED;
    info->start_time = MIN(info->start_time, transfer->start);
    info->end_time = MAX(info->end_time, move_time(transfer, part->end_time));
    agree(transfer, &info->engine, part->engine, "several");
    agree(transfer, &info->target, part->target, "several targets");
    agree(transfer, &info->host, part->host, "several hosts");
    agree(transfer, &info->kernel_release, part->kernel_release, NULL);
    agree(transfer, &info->footfall_version, part->footfall_version, NULL);
    agree(transfer, &info->boot_id, part->boot_id, NULL);
    transfer->sum->finished =
        transfer->part->finished && (!merger->parts || transfer->sum->finished);

    vector_for_each(counter, &transfer->part->counters)
        recording_add_to_counter(transfer->sum, recording_string(transfer->part, counter->name),
                                 counter->value);
    vector_for_each(note, &transfer->part->notes)
        recording_add_note(transfer->sum, "%s", recording_string(transfer->part, note->text));
}

/* Machines of one fleet sample by different clocks, and folded stacks do not say by which. */
static bool counts_time(const struct recording *recording)
{
    static const char *const names[] = {"samples",    "cpu",    "cpu-clock",
                                        "task-clock", "cycles", "cpu-cycles"};
    if (recording->events.count != 1)
        return false;
    const char *name = recording_string(recording, recording->events.items[0].name);
    size_t length = strcspn(name, ":");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length && strncmp(name, names[i], length) == 0)
            return true;
    return false;
}

static uint16_t move_event(struct merged_transfer *transfer, const struct event *event)
{
    struct recording *sum = transfer->sum;
    string_id name = move_string(transfer, event->name);
    string_id unit = move_string(transfer, event->unit);
    vector_for_each(known, &sum->events) {
        if (known->name != name || known->unit != unit)
            continue;
        if (known->frequency != event->frequency || known->period != event->period) {
            if ((known->frequency || known->period) && (event->frequency || event->period))
                recording_add_note(sum, "the files were sampled at different rates, so compare "
                                        "weights rather than counts between them");
            known->frequency = known->period = 0;
        }
        return (uint16_t)(known - sum->events.items);
    }
    if (counts_time(sum) && counts_time(transfer->part)) {
        transfer->merger->weights_differ = true;
        return 0;
    }
    return recording_add_event(sum, recording_string(sum, name), recording_string(sum, unit),
                               event->frequency, event->period);
}

static void move_modules(struct merged_transfer *transfer)
{
    vector_resize(&transfer->modules, transfer->part->modules.count);
    for (size_t i = 1; i < transfer->modules.count; i++) {
        struct module module = transfer->part->modules.items[i];
        module.path = move_string(transfer, module.path);
        module.build_id = move_string(transfer, module.build_id);
        module.image = move_string(transfer, module.image);
        if (module.build_id) /* each machine installed its copy on another day */
            module.modified_date = module.file_size = 0;
        transfer->modules.items[i] = recording_intern_module(transfer->sum, &module);
    }
}

static void move_processes(struct merged_transfer *transfer)
{
    const struct recording *part = transfer->part;
    uint64_t machine =
        map_key(move_string(transfer, part->info.host), move_string(transfer, part->info.boot_id));
    vector_resize(&transfer->processes, part->processes.count);
    for (size_t i = 1; i < part->processes.count; i++) {
        struct process process = part->processes.items[i];
        process.parent = transfer->processes.items[process.parent];
        process.name = move_string(transfer, process.name);
        process.command_line = move_string(transfer, process.command_line);
        process.program = move_string(transfer, process.program);
        process.arguments = move_string(transfer, process.arguments);
        process.cgroup = move_string(transfer, process.cgroup);
        process.start_time = move_time(transfer, process.start_time);
        process.end_time = move_end_time(transfer, process.end_time);
        struct map_entry *entry = map_at(&transfer->merger->processes,
                                         hash_pair(machine, map_key(process.pid, process.name)));
        if (!entry->value)
            entry->value = recording_add_process(transfer->sum, &process);
        struct process *row = &transfer->sum->processes.items[entry->value];
        row->start_time = MIN(row->start_time, process.start_time);
        row->end_time = MAX(row->end_time, process.end_time);
        transfer->processes.items[i] = (process_id)entry->value;
    }
}

static void move_threads(struct merged_transfer *transfer)
{
    vector_resize(&transfer->threads, transfer->part->threads.count);
    for (size_t i = 1; i < transfer->threads.count; i++) {
        struct thread thread = transfer->part->threads.items[i];
        thread.process = transfer->processes.items[thread.process];
        thread.name = move_string(transfer, thread.name);
        thread.start_time = move_time(transfer, thread.start_time);
        thread.end_time = move_end_time(transfer, thread.end_time);
        struct map_entry *entry =
            map_at(&transfer->merger->threads,
                   hash_pair(map_key(thread.process, thread.tid), thread.name));
        if (!entry->value)
            entry->value = recording_add_thread(transfer->sum, &thread);
        struct thread *row = &transfer->sum->threads.items[entry->value];
        row->start_time = MIN(row->start_time, thread.start_time);
        row->end_time = MAX(row->end_time, thread.end_time);
        transfer->threads.items[i] = (thread_id)entry->value;
    }
}

static void move_mappings(const struct merged_transfer *transfer)
{
    vector_for_each(row, &transfer->part->mappings) {
        if (row->start == row->end)
            continue;
        struct mapping mapping = *row;
        mapping.process = transfer->processes.items[row->process];
        mapping.module = transfer->modules.items[row->module];
        mapping.start_time = move_time(transfer, row->start_time);
        mapping.end_time =
            move_time(transfer, row->end_time ? row->end_time : transfer->part->info.end_time + 1);
        recording_add_mapping(transfer->sum, &mapping);
    }
}

/* Moves the frames that are new since the last call: a lookup may add some. */
static void move_frames(struct merged_transfer *transfer)
{
    if (!transfer->frames.count)
        vector_push(&transfer->frames, 0);
    while (transfer->frames.count < transfer->part->frames.count) {
        struct frame frame = transfer->part->frames.items[transfer->frames.count];
        struct function function = transfer->part->functions.items[frame.function];
        function.name = move_string(transfer, function.name);
        function.linkage_name = move_string(transfer, function.linkage_name);
        function.source_name = move_string(transfer, function.source_name);
        function.file = move_string(transfer, function.file);
        function.module = transfer->modules.items[function.module];
        frame.function = recording_intern_function(transfer->sum, &function);
        frame.file = move_string(transfer, frame.file);
        frame.inlined_into = transfer->frames.items[frame.inlined_into];
        vector_push(&transfer->frames, recording_intern_frame(transfer->sum, &frame));
    }
}

static location_id move_location(struct merged_transfer *transfer, location_id id)
{
    frame_id frame = lookup_location(transfer->part, id);
    move_frames(transfer);
    struct location location = transfer->part->locations.items[id];
    location.module = transfer->modules.items[location.module];
    return import_addressed(&transfer->merger->names, transfer->sum, location,
                            transfer->frames.items[frame]);
}

static void move_stacks(struct merged_transfer *transfer)
{
    const struct recording *part = transfer->part;
    vector_resize(&transfer->locations, part->locations.count);
    for (location_id i = 1; i < transfer->locations.count; i++)
        transfer->locations.items[i] = move_location(transfer, i);
    vector_resize(&transfer->stacks, part->stacks.count);
    for (size_t i = 1; i < part->stacks.count; i++) {
        struct stack stack = part->stacks.items[i];
        transfer->stacks.items[i] =
            recording_intern_stack(transfer->sum, transfer->stacks.items[stack.caller],
                                   transfer->locations.items[stack.location]);
    }
}

static void move_samples(const struct merged_transfer *transfer)
{
    vector_for_each(row, &transfer->part->samples) {
        struct sample sample = *row;
        struct raw_state raw;
        bool has_raw = recording_sample_raw(transfer->part, row, &raw);
        sample.raw = has_raw ? recording_add_raw(transfer->sum, &raw) : 0;
        sample.time = move_time(transfer, row->time);
        sample.thread = transfer->threads.items[row->thread];
        sample.stack = transfer->stacks.items[row->stack];
        sample.native_stack = transfer->stacks.items[row->native_stack];
        sample.system_call = move_string(transfer, row->system_call);
        sample.cause = move_string(transfer, row->cause);
        sample.holder = move_string(transfer, row->holder);
        sample.held_by = transfer->threads.items[row->held_by];
        sample.event = (uint16_t)transfer->events.items[row->event];
        recording_add_sample(transfer->sum, &sample);
    }
    vector_for_each(row, &transfer->part->wakeups)
        vector_push(&transfer->sum->wakeups,
                    (struct wakeup){move_time(transfer, row->since), move_time(transfer, row->time),
                                    transfer->threads.items[row->thread],
                                    transfer->threads.items[row->waker],
                                    move_string(transfer, row->name),
                                    transfer->stacks.items[row->stack], row->end});
}

static struct error *check_fits(const struct merger *merger, const struct recording *part)
{
    const struct recording *sum = merger->sum;
    if (!merger->parts)
        return NULL;
    if (strcmp(recording_unit(part), recording_unit(sum)) != 0)
        return error_create("it counts %s, and those before it %s", recording_unit(part),
                            recording_unit(sum));
    if (part->info.mode != sum->info.mode)
        return error_remedy(error_create("it was recorded with --%s, and those before it with --%s",
                                         recording_mode_name(part->info.mode),
                                         recording_mode_name(sum->info.mode)),
                            "give files of one mode");
    if (sum->events.count + part->events.count > UINT16_MAX ||
        part->totals.samples > UINT64_MAX - sum->totals.samples)
        return error_create("the files hold too many events or samples");
    return NULL;
}

/* Paths cannot be joined, but what each stack of a trace cost can be added up like samples. */
static struct error *sum_up_trace(struct recording *part, struct progress *progress)
{
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(part, &(struct filter){0}, DETAIL_ADDRESSES, progress, &profile));
    if (!profile.has_stacks)
        recording_add_note(part,
                           "a --counts recording has no stacks, so its totals are only own costs");
    part->info.mode = MODE_CPU;
    part->info.flags = RECORDING_NO_TIMES;
    part->events.count = 0;
    import_set_unit(part, "instructions");
    vector_for_each(entry, &profile.entries) {
        struct sample sample = {
            .count = entry->count, .weight = entry->count, .thread = entry->thread};
        TRY(import_sample(part, (struct import_stack){entry->stack}, sample));
    }
    return NULL;
}

struct error *merger_add(struct merger *merger, struct recording *part, struct progress *progress)
{
    if (part->trace.blocks.count > 1)
        recording_add_note(
            part,
            "merged files keep only their sums; view one at a time for its branches and calls");
    if (part->info.mode == MODE_TRACE)
        TRY(sum_up_trace(part, progress));
    TRY(check_fits(merger, part));
    if (!merger->sum)
        merger->sum = recording_create();
    AUTO(transfer_deinit)
    struct merged_transfer transfer = {.merger = merger, .sum = merger->sum, .part = part};
    move_info(&transfer);
    vector_for_each(event, &part->events)
        vector_push(&transfer.events, move_event(&transfer, event));
    move_modules(&transfer);
    move_processes(&transfer);
    move_threads(&transfer);
    move_mappings(&transfer);
    move_stacks(&transfer);
    move_samples(&transfer);
    merger->parts++;
    return NULL;
}

struct recording *merger_finish(struct merger *merger)
{
    struct recording *sum = TAKE(merger->sum);
    if (merger->weights_differ) {
        string_id samples = recording_intern_string(sum, "samples");
        sum->events.items[0] = (struct event){.name = samples, .unit = samples};
        vector_for_each(sample, &sum->samples)
            sample->weight = sample->event ? sample->weight : sample->count;
        recording_add_note(sum, "the files were sampled by different clocks, so only their counts "
                                "are added up");
    }
    sum->info.start_date =
        merger->origin_date ? merger->origin_date + sum->info.start_time - ORIGIN : 0;
    recording_set_counter(sum, "merged_files", merger->parts);
    import_sort_samples(sum);
    return sum;
}

/* perf.data: turns the kernel's records into samples and branches. */
#include "base/text.h"
#include "binary/kernel/kernel.h"
#include "formats/importer.h"
#include "formats/input.h"
#include "formats/perf/data_deferred.h"
#include "formats/perf/data_stack.h"
#include "formats/perf/data_stream.h"
#include "formats/perf/data_tasks.h"
#include "recording/trace/trace_builder.h"

enum {
    MISC_DROPPED_BY_FILTER = 1 << 15,
    BRANCHES_BETWEEN_TICKS = 1 << 16,
    MAPPING_COST = 256, /* bytes of memory, at most */
    RECORD_DEFERRED_CHAIN = 22,
    LAST_KNOWN_RECORD = RECORD_DEFERRED_CHAIN
};

struct reader {
    struct data_listener listener; /* first, so that one converts to the other */
    struct recording *recording;
    struct binaries *binaries;
    struct data_header header;
    struct data_tasks tasks;
    struct data_stacks stacks;
    struct data_deferred deferred;
    uint64_t file_size;
    struct map counters; /* of groups: the last value by event id and thread */
    uint64_t lost_in_ring, lost_samples;
    bool has_kernel_frames;

    struct trace_builder *builder; /* once there are branches */
    struct map walkers;            /* by thread_id */
    uint64_t branches_since_tick;
};

static void reader_deinit(struct reader *reader)
{
    if (reader->builder)
        trace_builder_destroy(reader->builder);
    map_deinit(&reader->walkers);
    map_deinit(&reader->counters);
    data_deferred_deinit(&reader->deferred);
    data_stacks_deinit(&reader->stacks);
    data_tasks_deinit(&reader->tasks);
    data_header_deinit(&reader->header);
}

static int recognise(const uint8_t *bytes, size_t size)
{
    return data_header_recognises(bytes, size) ? 100 : 0;
}

static struct trace_place place_of(struct reader *reader, struct tracked_process *process,
                                   uint64_t address)
{
    struct code_region region = {0};
    tracker_find_code(reader->tasks.tracker, process, address, &region);
    return (struct trace_place){region.module, address - region.bias, region.bias};
}

/* A `from` of 0 is an entry from the kernel. */
static void add_branch(struct reader *reader, const struct tracked_thread *thread, uint64_t time,
                       struct perf_branch branch)
{
    if (!reader->builder)
        reader->builder = trace_builder_create(reader->recording, &(struct trace_sink_options){0});
    struct map_entry *walker = map_at(&reader->walkers, thread->id);
    if (!walker->pointer)
        walker->pointer = trace_walker_open(reader->builder, thread->id);
    struct trace_place from = place_of(reader, thread->process, branch.from);
    trace_walker_set_time(walker->pointer, time);
    trace_walker_branch(walker->pointer, branch.from ? &from : NULL,
                        place_of(reader, thread->process, branch.to));
    reader->branches_since_tick++;
}

/* Asking for a sample at every branch turns on Intel's Branch Trace Store. */
static bool is_branch_trace(const struct data_event *event)
{
    return event->type == PERF_TYPE_HARDWARE &&
           (uint32_t)event->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS && !event->has_frequency &&
           event->period == 1 && event->layout.sample_type & PERF_SAMPLE_ADDR;
}

static struct error *add_branches(struct reader *reader, const struct tracked_thread *thread,
                                  const struct data_sample *sample, uint64_t time)
{
    if (is_branch_trace(sample->event)) {
        bool from_kernel = sample->event->excludes_kernel && sample->fields.ip > INT64_MAX;
        add_branch(
            reader, thread, time,
            (struct perf_branch){from_kernel ? 0 : sample->fields.ip, sample->fields.address});
    } else if (!data_event_has_call_records(sample->event)) {
        struct trace_walker *walker = map_pointer(&reader->walkers, thread->id);
        if (walker)
            trace_walker_enter(walker, ENTRY_GAP); /* what ran since the last sample is not known */
        for (size_t i = cursor_remaining(&sample->fields.branches) / PERF_BRANCH_SIZE; i--;) {
            struct perf_branch branch = perf_branch_at(sample->fields.branches, i);
            if (branch.from || branch.to) /* else an empty slot */
                add_branch(reader, thread, time, branch);
        }
    }
    if (reader->branches_since_tick < BRANCHES_BETWEEN_TICKS)
        return NULL;
    reader->branches_since_tick = 0;
    return trace_builder_tick(reader->builder);
}

/* Each member of the group that has counted since the last sample gets one, as in perf. */
static void add_group_samples(struct reader *reader, struct data_sample *parsed,
                              struct sample sample)
{
    for (uint64_t id, value;
         perf_next_counter(&parsed->event->layout, &parsed->fields.counters, &id, &value);) {
        const struct data_event *member = data_header_find_event(&reader->header, id);
        struct map_entry *last =
            map_at(&reader->counters,
                   hash_pair(id, parsed->event->inherits ? parsed->fields.origin.tid : 0));
        sample.weight = value - (value >= last->value ? last->value : 0);
        last->value = value;
        sample.event = member ? member->row : parsed->event->row;
        if (sample.weight)
            recording_add_sample(reader->recording, &sample);
    }
}

/* The kernel takes longer to list its symbols than most files take to read, so start early. */
static void expect_kernel_names(struct reader *reader)
{
    if (!reader->has_kernel_frames && data_tasks_are_from_this_boot(&reader->tasks))
        binaries_prefetch_kernel(reader->binaries);
    reader->has_kernel_frames = true;
}

/* `deferred` is NULL until the rest of the sample's chain has come, or cannot come any more. */
static struct error *read_sample(struct reader *reader, const struct perf_record *record,
                                 uint64_t time, const struct cursor *deferred)
{
    struct recording *recording = reader->recording;
    struct data_sample parsed;
    if (!data_sample_parse(&reader->header, record, &parsed)) {
        recording_add_to_counter(recording, "damaged_samples", 1);
        return NULL;
    }
    if (deferred) {
        parsed.deferred = *deferred;
    } else if (parsed.fields.is_deferred) {
        data_deferred_add(&reader->deferred, parsed.fields.cookie, record, time);
        return NULL;
    }
    if (!(parsed.event->layout.sample_type & PERF_SAMPLE_TIME))
        recording->info.flags |= RECORDING_NO_TIMES;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct tracked_thread *thread =
        data_tasks_thread(&reader->tasks, parsed.fields.origin.pid, parsed.fields.origin.tid, time);
    tracker_set_time(reader->tasks.tracker, time);
    struct walked_stack walked = data_stacks_walk(&reader->stacks, thread->process, &parsed, mode);
    if (reader->stacks.kernel.count)
        expect_kernel_names(reader);
    struct sample sample = {
        .time = time,
        .count = 1,
        .weight = parsed.fields.period,
        .thread = thread->id,
        .stack = walked.stack,
        .end = walked.end,
        .cpu = (uint16_t)parsed.fields.origin.cpu,
        .event = parsed.event->row,
        .flags = (mode == PERF_RECORD_MISC_KERNEL ? SAMPLE_IN_KERNEL : 0) |
                 (parsed.event->layout.sample_type & PERF_SAMPLE_CPU ? SAMPLE_HAS_CPU : 0),
    };
    if (cursor_remaining(&parsed.fields.counters) &&
        parsed.event->layout.read_format & PERF_FORMAT_ID)
        add_group_samples(reader, &parsed, sample);
    else
        recording_add_sample(recording, &sample);
    return add_branches(reader, thread, &parsed, time);
}

static struct error *complete_samples(struct reader *reader, uint64_t cookie, struct cursor chain)
{
    for (;;) {
        AUTO_FREE struct deferred_sample *sample = data_deferred_take(&reader->deferred, cookie);
        if (!sample)
            return NULL;
        TRY(read_sample(reader, &sample->record, sample->time, &chain));
    }
}

static struct error *read_deferred_chain(struct reader *reader, struct cursor body)
{
    uint64_t cookie = cursor_u64(&body);
    uint64_t count = cursor_u64(&body);
    return complete_samples(reader, cookie,
                            cursor_split(&body, MIN(count, UINT32_MAX) * sizeof(uint64_t)));
}

static struct error *give_up_on_deferred_chains(struct reader *reader)
{
    AUTO(vector_deinit) u64_vector cookies = {0};
    map_for_each(entry, &reader->deferred.by_cookie)
        vector_push(&cookies, entry->key);
    vector_for_each(cookie, &cookies)
        TRY(complete_samples(reader, *cookie, (struct cursor){0}));
    return NULL;
}

/* Each fork copies its parent's mappings, so a small file can stand for very many. */
static struct error *check_mappings(const struct reader *reader)
{
    return error_wrap(
        input_check_expansion(reader->file_size, reader->recording->mappings.count * MAPPING_COST),
        "with the mappings of its processes");
}

static void pass_over(struct recording *recording, uint32_t type)
{
    if (!recording_counter(recording, "unknown_records"))
        recording_add_note(
            recording,
            "records that footfall does not know were passed over; the first is of type %u", type);
    recording_add_to_counter(recording, "unknown_records", 1);
}

static struct error *read_record(struct data_listener *listener, const struct perf_record *record,
                                 uint64_t time)
{
    struct reader *reader = (struct reader *)listener;
    if (record->type == PERF_RECORD_SAMPLE)
        return read_sample(reader, record, time, NULL);
    if (record->type == RECORD_DEFERRED_CHAIN)
        return read_deferred_chain(reader, record->body);
    if (data_tasks_update(&reader->tasks, *record, time))
        return check_mappings(reader);
    uint64_t lost;
    if (record->type == PERF_RECORD_LOST && perf_decode_lost(*record, &lost))
        reader->lost_in_ring += lost;
    else if (record->type == PERF_RECORD_LOST_SAMPLES && !(record->misc & MISC_DROPPED_BY_FILTER) &&
             perf_decode_lost(*record, &lost))
        reader->lost_samples += lost;
    else if (record->type == PERF_RECORD_THROTTLE)
        recording_add_to_counter(reader->recording, COUNTER_THROTTLED, 1);
    else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        recording_add_to_counter(reader->recording, "unused_context_switches", 1);
    else if (record->type > LAST_KNOWN_RECORD)
        pass_over(reader->recording, record->type);
    return NULL;
}

static void describe(const struct reader *reader)
{
    struct recording *recording = reader->recording;
    data_header_add_events(&reader->header);
    /* A recent perf ends by reporting the ring's losses again, as lost samples. */
    if (reader->lost_in_ring || reader->lost_samples)
        recording_set_counter(recording, COUNTER_LOST,
                              MAX(reader->lost_in_ring, reader->lost_samples));
    uint64_t damaged = recording_counter(recording, "damaged_samples");
    if (damaged)
        recording_add_note(recording, "%s damaged sample%s left out", text_count(damaged).text,
                           text_plural(damaged));
    import_sort_samples(recording);
    if (reader->header.has_date && recording->samples.count)
        recording->info.start_date = recording->samples.items[0].time + reader->header.date_offset;
    if (data_tasks_are_from_this_boot(&reader->tasks)) {
        AUTO_FREE char *boot_id = kernel_boot_id();
        recording->info.boot_id = recording_intern_string(recording, boot_id);
    }
}

static struct error *read_data(const struct import_request *request, struct recording *recording)
{
    AUTO(reader_deinit)
    struct reader reader = {{read_record}, recording, request->binaries, {recording}};
    reader.file_size = request->size;
    struct cursor records;
    TRY(data_header_read(&reader.header, request->bytes, request->size, &records));
    data_tasks_init(&reader.tasks, &reader.header, request->binaries);
    data_stacks_init(&reader.stacks, recording, reader.tasks.tracker);
    struct error *error =
        data_stream_read(&reader.header, records, request->progress, &reader.listener);
    if (!error)
        error = give_up_on_deferred_chains(&reader);
    if (reader.builder)
        error = error_first(error, trace_builder_finish(reader.builder));
    TRY(error);
    if (!reader.header.events.count)
        return error_create("it ends before it describes any event");
    describe(&reader);
    return NULL;
}

static const struct importer perf_data_importer = {
    .name = "perf.data", .recognise = recognise, .read = read_data};
REGISTRY_ADD(importer, perf_data_importer);

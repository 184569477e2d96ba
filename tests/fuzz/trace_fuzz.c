/*
 * A trace's two logs, over the tables of a small made-up program. The first byte says which: the
 * raw log that a traced program can scribble on, or the body of a chunk of the trace, of totals or
 * of timings, whose checksum would keep a fuzzer of whole files out.
 */
#include "analysis/breakdown.h"
#include "analysis/latency/call_clock.h"
#include "analysis/latency/call_values.h"
#include "analysis/latency/explanation.h"
#include "analysis/trace/call_events.h"
#include "analysis/trace/trace_counts.h"
#include "analysis/trace/trace_profile.h"
#include "recording/trace/store.h"
#include "recording/trace/trace_sink.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
    BLOCKS = 24,
    FORKS = 12,
    ROUTES_A_FORK = 4,
    BLOCK_SIZE = 2
};

static void add_program(struct recording *recording)
{
    struct trace_tables *tables = &recording->trace;
    for (uint32_t i = 0; i < BLOCKS; i++) {
        vector_push(
            &tables->blocks,
            (struct trace_block){.code = recording_intern_bytes(recording, "ab", BLOCK_SIZE),
                                 .lengths = recording_intern_bytes(recording, "\1\1", 2),
                                 .isa = i % 5 ? ISA_X86_64 : ISA_THUMB,
                                 .last_kind = i % INSTRUCTION_KIND_COUNT,
                                 .last_indirect = i & 1,
                                 .address = 0x1000 + i * BLOCK_SIZE});
        vector_push(&tables->legs, (struct trace_leg){i + 1, i % 11 != 0});
    }
    for (uint32_t fork = 0; fork < FORKS; fork++) {
        vector_push(&tables->forks,
                    (struct trace_fork){(route_id)tables->routes.count, ROUTES_A_FORK});
        for (uint32_t i = 0; i < ROUTES_A_FORK; i++)
            vector_push(&tables->routes,
                        (struct trace_route){1 + fork, 1 + i * i,
                                             i & 1 ? 0 : 1 + (fork + i) % FORKS, i == 2});
    }
    vector_push(&tables->forks, (struct trace_fork){0});
    for (unsigned kind = 0; kind < VALUE_KIND_COUNT; kind++)
        vector_push(
            &tables->timed_values,
            (struct timed_value){0, kind, kind % 9, recording_intern_string(recording, "1 A\n")});
    vector_push(&tables->timed_functions,
                (struct timed_function){0, 0x1000, 1, VALUE_KIND_COUNT - 1, 1});
}

static void take_raw_log(struct recording *recording, uint8_t mode, const uint8_t *bytes,
                         size_t size)
{
    struct trace_sink *sink =
        trace_sink_create(recording, &(struct trace_sink_options){.stack_pointers = mode & 2,
                                                                  .counts = mode & 4,
                                                                  .tsc_times = mode & 8,
                                                                  .totals_credit = INT64_MAX / 2});
    struct trace_stream *stream = trace_stream_open(sink, 1);
    for (unsigned entry = ENTRY_START; entry < ENTRY_COUNT; entry++) {
        trace_stream_enter(stream, &(struct trace_arrival){entry, 1, .stack_pointer = mode});
        trace_stream_write(stream, bytes, size, entry << 20);
        trace_stream_cut(stream, 4, mode >> 4, NULL, (struct trace_place){.address = 0x1000});
    }
    error_discard(trace_sink_finish(sink));
    trace_sink_destroy(sink);
}

static void take_stored_log(struct recording *recording, uint8_t mode, const uint8_t *bytes,
                            size_t size)
{
    for (uint32_t i = 0; i < 4 * BLOCKS; i++)
        vector_push(&recording->trace.links,
                    (struct trace_link){i % BLOCKS, i & 1, i % (FORKS * ROUTES_A_FORK)});
    struct encoder encoder = {.head.thread = 1};
    buffer_append(&encoder.body, bytes, size);
    struct chunk_packer *packer = chunk_packer_create(1);
    AUTO(store_deinit) struct store store = {recording};
    encoder_close(&encoder, packer, &vector_push(&store.chunks, (struct packed_chunk){0})->bytes);
    AUTO(buffer_deinit) struct buffer head = {0};
    totals_head_write(&(struct totals_head){.thread = 1, .chunk_count = 1}, &head);
    if (mode & 4)
        chunk_pack(packer, CHUNK_TIMINGS, "\1\1\1", 3, bytes, size,
                   &vector_push(&store.chunks, (struct packed_chunk){0})->bytes);
    if (mode & 2)
        chunk_pack(packer, CHUNK_TOTALS, head.bytes, head.size, bytes, size,
                   &vector_push(&store.chunks, (struct packed_chunk){0})->bytes);
    error_discard(store_write(&store));
    chunk_packer_destroy(packer);
    encoder_deinit(&encoder);
}

/* Whether every view of it works. */
static bool replay_all(struct recording *recording)
{
    const struct filter filter = {0};
    AUTO(profile_deinit) struct profile profile = {0};
    AUTO(breakdown_deinit) struct breakdown breakdown = {0};
    bool failed =
        error_discard(profile_collect(recording, &filter, DETAIL_FUNCTIONS, NULL, &profile));
    failed |= error_discard(breakdown_compute(recording, &filter, BY_FUNCTION, NULL, &breakdown));
    for (int inclusive = 0; inclusive < 2; inclusive++) {
        AUTO(trace_counts_deinit) struct trace_counts counts = {0};
        failed |= error_discard(trace_counts_collect(
            recording, &(struct trace_counts_options){.inclusive = inclusive}, &counts));
    }
    struct call_events *events;
    if (!error_discard(call_events_open(recording, NULL, 0, NULL, &events))) {
        call_events_add_system_calls(events);
        while (call_events_next(events))
            continue;
        failed |= error_discard(call_events_close(events));
    }
    return !failed && profile.count == breakdown.count;
}

static void explain_calls(struct recording *recording)
{
    const struct subject subject = {"", recording, &(struct filter){0}};
    AUTO(latency_deinit) struct latency latency = {0};
    if (error_discard(latency_compute(&subject, &latency)))
        return;
    vector_for_each(call, &latency.calls.all) {
        free(call_values_describe(recording, call));
        AUTO(call_selection_deinit) struct call_selection selection = {0};
        latency_select(&(const struct timed_call *){call}, 1, &selection);
        AUTO(call_clock_deinit) struct call_clock clock = {0};
        if (!error_discard(call_clock_init(&clock, recording, &selection)))
            call_clock_at(&clock, call->end - 1);
    }
    vector_for_each(function, &latency.functions) {
        AUTO(explanation_deinit) struct explanation explanation = {0};
        error_discard(explanation_compute(&subject, function, &explanation));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!size)
        return 0;
    AUTO(recording_cleanup) struct recording *recording = recording_create();
    recording->info.mode = MODE_TRACE;
    recording_add_thread(recording, &(struct thread){.tid = 1});
    add_program(recording);
    bool is_raw = bytes[0] & 1;
    if (is_raw)
        take_raw_log(recording, bytes[0], bytes + 1, size - 1);
    else
        take_stored_log(recording, bytes[0], bytes + 1, size - 1);
    /* Whatever the sink accepted, it must have stored soundly. */
    if (!replay_all(recording) && is_raw)
        abort();
    explain_calls(recording);
    return 0;
}

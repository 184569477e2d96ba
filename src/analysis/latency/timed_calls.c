#include "analysis/latency/timed_calls.h"

#include "analysis/trace/replay.h"
#include <inttypes.h>

bool recording_has_timed_calls(const struct recording *recording)
{
    struct timings_head head;
    vector_for_each(chunk, &recording->file.chunks)
        if (chunk->kind == CHUNK_TIMINGS && timings_head_read(chunk, &head) && head.call_count)
            return true;
    return false;
}

static bool add_calls(const struct recording *recording, thread_id thread, struct cursor body,
                      struct timed_calls *calls)
{
    struct timing timing = {0};
    struct call_details details;
    for (const uint8_t *record = body.next; timings_next(&body, &timing); record = body.next) {
        if (timing.kind != TIMING_CALL)
            continue;
        if (!timing.subject || timing.subject >= recording->trace.timed_functions.count ||
            timing.duration > INT64_MAX || !call_details_read(timing.details, &details))
            return false;
        vector_push(&calls->all, (struct timed_call){timing.time - timing.duration - timing.paused,
                                                     timing.duration, timing.instruction, record,
                                                     (uint32_t)(body.next - record), thread,
                                                     timing.subject, timing.flags});
    }
    return !body.failed;
}

static int compare_starts(const void *first, const void *second)
{
    const struct timed_call *a = first, *b = second;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(b->end, a->end);
}

struct error *timed_calls_load(const struct recording *recording, struct timed_calls *calls)
{
    vector_for_each(chunk, &recording->file.chunks) {
        struct timings_head head;
        if (chunk->kind != CHUNK_TIMINGS)
            continue;
        if (!timings_head_read(chunk, &head) || !head.thread ||
            head.thread >= recording->threads.count)
            return chunk_damage(&recording->file, chunk->offset, "its timings cannot be read");
        if (!head.call_count)
            continue;
        struct buffer *body = vector_push(&calls->bodies, (struct buffer){0});
        TRY(chunk_read_body(&recording->file, chunk, body));
        if (!add_calls(recording, head.thread, cursor_over(body->bytes, body->size), calls))
            return chunk_damage(&recording->file, chunk->offset, "its timings make no sense");
    }
    vector_sort(&calls->all, compare_starts);
    return NULL;
}

void timed_calls_deinit(struct timed_calls *calls)
{
    vector_for_each(body, &calls->bodies)
        buffer_deinit(body);
    vector_deinit(&calls->bodies);
    vector_deinit(&calls->all);
}

struct call_facts timed_call_facts(const struct timed_call *call)
{
    struct cursor record = cursor_over(call->record, call->record_size);
    struct timing timing = {0};
    timings_next(&record, &timing);
    uint64_t span = MIN(timing.span, call->end);
    struct call_facts facts = {call->end - span, span, timing.paused,
                               MIN(timing.in_system_calls, call->duration)};
    facts.suspended = MIN(timing.suspended, call->duration - facts.in_system_calls);
    call_details_read(timing.details, &facts.details);
    for (struct cursor gaps = facts.details.gaps; cursor_remaining(&gaps);) {
        cursor_uleb(&gaps);
        uint64_t others = cursor_uleb(&gaps);
        facts.instructions -= MIN(facts.instructions, others);
    }
    return facts;
}

void timed_call_select(const struct timed_call *call, struct call_selection *selection)
{
    struct call_facts facts = timed_call_facts(call);
    struct path_range range = {call->thread, facts.first};
    for (struct cursor gaps = facts.details.gaps; cursor_remaining(&gaps);) {
        range.end = range.first + cursor_uleb(&gaps);
        vector_push(&selection->ranges, range);
        range.first = range.end + cursor_uleb(&gaps);
    }
    range.end = call->end;
    vector_push(&selection->ranges, range);
    selection->count++;
    selection->duration += call->duration;
}

bool timed_call_is_whole(const struct recording *recording, const struct timed_call *call)
{
    return !(recording->info.flags & RECORDING_TAIL_ONLY) ||
           timed_call_facts(call).first >= replay_extent(recording, call->thread).first;
}

struct error *timed_calls_select_number(const struct recording *recording, uint64_t number,
                                        struct call_selection *selection, bool *is_whole)
{
    AUTO(timed_calls_deinit) struct timed_calls calls = {0};
    TRY(timed_calls_load(recording, &calls));
    if (!calls.all.count)
        return error_remedy(error_create("--call cannot be used: no call was timed"),
                            "record with `footfall record --trace --timed FUNCTION`");
    if (number - 1 >= calls.all.count)
        return error_remedy(
            error_create("there is no call %" PRIu64 ": the last is %zu", number, calls.all.count),
            "`footfall latency` lists the slowest calls with their numbers");
    timed_call_select(&calls.all.items[number - 1], selection);
    call_selection_finish(selection);
    *is_whole = timed_call_is_whole(recording, &calls.all.items[number - 1]);
    return NULL;
}

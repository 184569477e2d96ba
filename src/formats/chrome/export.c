/*
 * Chrome's trace event format, which Perfetto opens: a slice begins and ends for each function. In
 * a trace these are the exact calls, and a microsecond is one instruction of the thread, or with
 * --call a real one. Samples give a slice for as long as a function stays on the stack, and the
 * slice's end has its own count.
 */
#include "analysis/function_names.h"
#include "analysis/latency/call_clock.h"
#include "analysis/latency/timing_reader.h"
#include "analysis/timeline.h"
#include "analysis/trace/call_events.h"
#include "base/clock.h"
#include "base/memory.h"
#include "formats/exporter.h"
#include "formats/json_file.h"
#include "recording/model/lookup.h"

enum {
    VIEWER_EVENT_LIMIT = 20000000,
    SPARE_TRACK_IDS = 1 << 30,
    /* Times are multiples of this, which is exact in floating-point microseconds. DevTools drop a
     * slice whose start and length add up to a rounding error beyond its parent's end. */
    TICKS_PER_US = 8,
    CALL_TICKS_PER_US = 1024,
};

struct track {
    uint32_t pid, tid;
};

struct open_slice {
    function_id function;
    uint64_t self;
};

struct chrome_writer {
    struct json_writer json;
    struct recording *recording;
    struct map tracks; /* a thread and its coroutine -> the track's tid, plus one */
    struct map tids;   /* that tracks have taken */
    struct map clocks; /* a track's tid -> its last time, doubled, plus one if a slice began then */
    uint64_t events;
    uint64_t ticks_per_us;
};

static void chrome_writer_deinit(struct chrome_writer *writer)
{
    map_deinit(&writer->tracks);
    map_deinit(&writer->tids);
    map_deinit(&writer->clocks);
}

static void begin_event(struct chrome_writer *writer, const char *phase, struct track track)
{
    json_begin_object(&writer->json, NULL);
    json_put_string(&writer->json, "ph", phase);
    json_put_unsigned(&writer->json, "pid", track.pid);
    json_put_unsigned(&writer->json, "tid", track.tid);
    writer->events++;
}

static void put_name(struct chrome_writer *writer, struct track track, const char *what,
                     const char *name)
{
    begin_event(writer, "M", track);
    json_put_string(&writer->json, "name", what);
    json_begin_object(&writer->json, "args");
    json_put_string(&writer->json, "name", name);
    json_end_object(&writer->json);
    json_end_object(&writer->json);
}

/* Slices on a track must nest. So a coroutine, or a thread after exec, gets a tid of its own. */
static struct track find_track(struct chrome_writer *writer, thread_id id, uint32_t coroutine)
{
    const struct recording *recording = writer->recording;
    const struct thread *thread = &recording->threads.items[id];
    const struct process *process = &recording->processes.items[thread->process];
    struct map_entry *entry = map_at(&writer->tracks, map_key(id, coroutine));
    if (entry->value)
        return (struct track){process->pid, (uint32_t)(entry->value - 1)};
    bool is_taken = coroutine || map_at(&writer->tids, thread->tid)->value++;
    struct track track = {process->pid, is_taken ? SPARE_TRACK_IDS + (uint32_t)writer->tracks.count
                                                 : thread->tid};
    entry->value = (uint64_t)track.tid + 1;
    AUTO_FREE char *name = string_format(coroutine ? "%s (coroutine %u)" : "%s",
                                         recording_string(recording, thread->name), coroutine);
    put_name(writer, track, "process_name", recording_string(recording, process->name));
    put_name(writer, track, "thread_name", name);
    return track;
}

static void put_time(struct chrome_writer *writer, uint64_t ticks)
{
    if (ticks % writer->ticks_per_us)
        json_put_double(&writer->json, "ts", (double)ticks / (double)writer->ticks_per_us);
    else
        json_put_unsigned(&writer->json, "ts", ticks / writer->ticks_per_us);
}

/* Gives ticks. Perfetto puts ends before beginnings of the same time, so a slice must last one. */
static uint64_t advance_clock(struct chrome_writer *writer, struct track track, uint64_t ns,
                              bool begins)
{
    struct map_entry *clock = map_at(&writer->clocks, track.tid);
    uint64_t ticks = MAX(ns / NS_PER_US * writer->ticks_per_us +
                             ns % NS_PER_US * writer->ticks_per_us / NS_PER_US,
                         (clock->value + !begins) / 2);
    clock->value = 2 * ticks + begins;
    return ticks;
}

/* Chrome's DevTools want the name at both ends of a slice. The caller ends the object. */
static void begin_slice_event(struct chrome_writer *writer, const char *phase, struct track track,
                              uint64_t ns, function_id function)
{
    module_id module = writer->recording->functions.items[function].module;
    begin_event(writer, phase, track);
    put_time(writer, advance_clock(writer, track, ns, *phase == 'B'));
    json_put_string(&writer->json, "name", function_name(writer->recording, function));
    json_put_string(&writer->json, "cat", lookup_module_name(writer->recording, module));
}

static void begin_slice(struct chrome_writer *writer, struct track track, uint64_t ns,
                        function_id function)
{
    begin_slice_event(writer, "B", track, ns, function);
    json_end_object(&writer->json);
}

static void end_slice(struct chrome_writer *writer, struct track track, uint64_t ns,
                      struct open_slice slice)
{
    begin_slice_event(writer, "E", track, ns, slice.function);
    json_begin_object(&writer->json, "args");
    json_put_unsigned(&writer->json, "self", slice.self);
    json_end_object(&writer->json);
    json_end_object(&writer->json);
}

static void put_system_call(struct chrome_writer *writer, struct track track, uint64_t end,
                            const struct call_event *event)
{
    for (int begins = 1; begins >= 0; begins--) {
        begin_event(writer, begins ? "B" : "E", track);
        put_time(writer,
                 advance_clock(writer, track, end - MIN(end, begins ? event->system.duration : 0),
                               begins));
        json_put_string(&writer->json, "name",
                        timing_system_call_name(writer->recording, event->system.number).text);
        json_put_string(&writer->json, "cat", "[kernel]");
        json_begin_object(&writer->json, "args");
        json_put_string(&writer->json, "result",
                        timing_system_call_result(event->system.result).text);
        json_end_object(&writer->json);
        json_end_object(&writer->json);
    }
}

/* A coroutine's slices stay open while others run, so only its `self` tells what it cost. */
static struct error *put_calls(struct chrome_writer *writer, const struct subject *subject)
{
    const struct call_selection *call = subject->filter->calls;
    AUTO(call_clock_deinit) struct call_clock clock = {0};
    if (call)
        TRY(call_clock_init(&clock, subject->recording, call));
    struct call_events *events;
    TRY(call_events_open(subject->recording, subject->filter, 0, subject->progress, &events));
    if (call)
        call_events_add_system_calls(events);
    AUTO(map_deinit) struct map in_callees = {0}; /* by track and depth */
    for (const struct call_event *event;
         !ferror(writer->json.output) && (event = call_events_next(events));) {
        struct track track = find_track(writer, event->thread, event->context);
        uint64_t key = map_key(track.tid, event->depth);
        uint64_t ns =
            call ? call_clock_at(&clock, event->instruction) : event->instruction * NS_PER_US;
        if (event->kind == CALL_SYSTEM) {
            put_system_call(writer, track, ns, event);
            continue;
        }
        if (event->kind == CALL_BEGIN) {
            map_at(&in_callees, key)->value = 0;
            begin_slice(writer, track, ns, event->function);
            continue;
        }
        uint64_t self = event->spent - map_value(&in_callees, key);
        end_slice(writer, track, ns, (struct open_slice){event->function, self});
        if (event->depth)
            map_at(&in_callees, key - 1)->value += event->spent;
    }
    return call_events_close(events);
}

static void put_samples(struct chrome_writer *writer, const struct timeline *timeline,
                        const struct timeline_thread *thread)
{
    struct recording *recording = writer->recording;
    struct track track = find_track(writer, thread->first->thread, 0);
    AUTO(vector_deinit) VECTOR(struct open_slice) open = {0};
    AUTO(vector_deinit) u32_vector functions = {0};
    uint64_t end = 0; /* of the run before */
    for (const struct timeline_run *run = thread->first; run < thread->end; run++) {
        timeline_frames(timeline, run->stack, &functions);
        vector_for_each(id, &functions)
            *id = lookup_canonical(recording, recording->frames.items[*id].function);
        size_t kept = 0;
        while (run->time == end && kept < MIN(open.count, functions.count) &&
               open.items[kept].function == functions.items[kept])
            kept++;
        while (open.count > kept)
            end_slice(writer, track, end, open.items[--open.count]);
        for (; kept < functions.count; kept++) {
            vector_push(&open, (struct open_slice){functions.items[kept]});
            begin_slice(writer, track, run->time, functions.items[kept]);
        }
        if (open.count)
            vector_last(&open)->self += run->count;
        end = run->time + run->duration;
    }
    while (open.count)
        end_slice(writer, track, end, open.items[--open.count]);
}

static struct error *write_chrome(const struct export_request *request)
{
    const struct subject *subject = request->subject;
    bool is_trace = subject->recording->info.mode == MODE_TRACE;
    AUTO(timeline_deinit) struct timeline timeline = {0};
    TRY(is_trace ? replay_require_path(subject->recording) : timeline_collect(subject, &timeline));

    AUTO(chrome_writer_deinit)
    struct chrome_writer writer = {{request->output},
                                   subject->recording,
                                   .ticks_per_us =
                                       subject->filter->calls ? CALL_TICKS_PER_US : TICKS_PER_US};
    json_begin_object(&writer.json, NULL);
    json_begin_array(&writer.json, "traceEvents");
    if (is_trace)
        TRY(put_calls(&writer, subject));
    vector_for_each(thread, &timeline.threads)
        put_samples(&writer, &timeline, thread);
    json_end_array(&writer.json);
    json_begin_object(&writer.json, "otherData");
    json_file_put_origin(&writer.json, subject->recording, timeline.has_times);
    json_end_object(&writer.json);
    json_end_object(&writer.json);
    if (writer.events > VIEWER_EVENT_LIMIT)
        progress_notice(
            subject->progress,
            "that is more slices than a browser can hold; choose fewer with --time or --threads");
    return NULL;
}

static const struct exporter chrome_exporter = {
    .name = "chrome",
    .description = "a timeline for Perfetto; the exact calls of a trace",
    .suffixes = {".chrome.json", ".trace.json", ".json", ".chrome"},
    .write = write_chrome,
};
REGISTRY_ADD(exporter, chrome_exporter);

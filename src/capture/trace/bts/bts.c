/* The `bts` engine: Intel's Branch Trace Store, through perf_event. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/checkup.h"
#include "capture/perf/event_set.h"
#include "capture/perf/tasks.h"
#include "capture/trace/bts/bts_order.h"
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

enum {
    TICK_MS = 50
};

#define OTHER_ENGINE "leave out --engine: the default needs no special hardware"

struct bts_capture {
    struct session *session;
    struct trace_session trace;
    struct event_set events;
    struct drain *drain;
    struct perf_listener listener;
    struct perf_tasks tasks;
    struct bts_order order;
    struct bts_path path;
    struct error *error; /* the trace ends at the first */
};

/* Elsewhere the same event opens too, as ordinary sampling, so opening it proves nothing. The
 * kernel sets this flag only where it can drive the store. */
static bool machine_has_bts(void)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    if (error_discard(file_read("/proc/cpuinfo", 64 << 20, &text)))
        return false;
    const char *flags = strstr(buffer_string(&text), "\nflags");
    return flags && strstr(buffer_string(&text), "GenuineIntel") &&
           memmem(flags, strcspn(flags + 1, "\n") + 1, " bts ", strlen(" bts "));
}

static void end_at_loss(struct bts_capture *capture)
{
    if (!capture->error)
        capture->error =
            error_remedy(error_create("branches came faster than they could be saved, so the trace "
                                      "ends before the first that was lost"),
                         OTHER_ENGINE ", and never loses any");
}

static void take_sample(struct bts_capture *capture, const struct perf_event_header *sample)
{
    struct bts_record record;
    if (bts_parse(sample, &record) && (record.to || capture->path.threads.count))
        bts_path_take(&capture->path, perf_tasks_thread(&capture->tasks, &record.origin), &record);
    else
        capture->error = error_remedy(
            error_create("the kernel gives ordinary samples, not branch records"), OTHER_ENGINE);
}

static void take_record(void *context, const struct perf_event_header *record)
{
    struct bts_capture *capture = context;
    struct perf_origin origin;
    if (capture->error)
        return;
    if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(capture, record);
    } else if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES ||
               record->type == PERF_RECORD_THROTTLE || !perf_parse_origin(record, &origin)) {
        end_at_loss(capture);
    } else {
        if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
            bts_path_end_thread(&capture->path, origin.tid, origin.time);
        if (record->type == PERF_RECORD_MMAP2)
            bts_path_forget_code(&capture->path);
        perf_tasks_take(&capture->tasks, record, &origin);
    }
}

static bool follows(void *context, const struct bts_record *branch)
{
    return bts_path_leads_to(&((struct bts_capture *)context)->path, branch);
}

static void order_record(void *order, const struct perf_event_header *record)
{
    bts_order_take(order, record);
}

static void on_ended(void *context, struct tracked_thread *thread, uint64_t time)
{
    bts_path_end_thread(&((struct bts_capture *)context)->path, thread->tid, time);
}

static void collect(struct bts_capture *capture)
{
    struct drain_outcome outcome = drain_deliver(capture->drain, order_record, &capture->order);
    if (outcome.dropped_samples || outcome.dropped_others)
        end_at_loss(capture);
    perf_tasks_settle(&capture->tasks, outcome.time);
}

static bool target_has_ended(struct session *session)
{
    if (session->command.pid)
        return launch_poll(&session->command);
    vector_for_each(pid, &session->request->pids)
        if (kill((pid_t)*pid, 0) == 0 || errno != ESRCH)
            return false;
    return true;
}

static struct error *follow(struct bts_capture *capture)
{
    struct session *session = capture->session;
    if (session->request->target != TARGET_COMMAND)
        event_set_enable(&capture->events, true);
    TRY(perf_tasks_begin(&capture->tasks, &capture->events));
    launch_release(&session->command);
    while (!capture->error && !capture->path.stopped && !session_should_stop(session) &&
           !target_has_ended(session)) {
        poll(&(struct pollfd){drain_descriptor(capture->drain), POLLIN}, 1, TICK_MS);
        collect(capture);
        TRY(trace_builder_tick(capture->path.builder));
        TRY(session_tick(session));
    }
    return NULL;
}

static void bts_capture_deinit(struct bts_capture *capture)
{
    drain_destroy(capture->drain);
    event_set_close(&capture->events);
    perf_tasks_deinit(&capture->tasks);
    trace_builder_destroy(capture->path.builder);
    bts_path_deinit(&capture->path);
    trace_session_deinit(&capture->trace);
}

static struct error *run_bts(struct session *session)
{
    if (!machine_has_bts())
        return error_remedy(error_create("this machine has no Branch Trace Store: only Intel CPUs "
                                         "have one, and most virtual machines hide it"),
                            OTHER_ENGINE);
    AUTO(bts_capture_deinit) struct bts_capture capture = {.session = session};
    trace_session_init(&capture.trace, session);
    capture.listener = (struct perf_listener){.ended = on_ended, .context = &capture};
    capture.tasks = (struct perf_tasks){session, &capture.listener};
    TRY(session_prepare_command(session));
    TRY(event_set_open(&capture.events, session,
                       &(struct event_options){"branches:u", .period = 1, .branch_store = true}));
    TRY(drain_create(capture.events.sources.items, capture.events.sources.count, 1, false,
                     &capture.drain));
    struct trace_sink_options options;
    TRY(trace_session_begin(&capture.trace, "bts", &options));
    capture.path =
        (struct bts_path){&capture.trace, trace_builder_create(session->recording, &options)};

    capture.order = (struct bts_order){take_record, follows, &capture};

    struct error *error = follow(&capture);
    event_set_enable(&capture.events, false);
    collect(&capture);
    bts_order_finish(&capture.order);
    if (event_set_totals(&capture.events).lost && !capture.path.stopped)
        end_at_loss(&capture);
    bts_path_finish(&capture.path, clock_now());
    uint64_t breaks = recording_counter(session->recording, COUNTER_PATH_BREAKS);
    if (breaks)
        recording_add_note(session->recording,
                           "the path breaks %s time%s, at signals or code that could not be read",
                           text_count(breaks).text, text_plural(breaks));
    error =
        error_first(error_first(error, capture.error), trace_builder_finish(capture.path.builder));
    return error ? error : trace_session_check_bounds(&capture.trace);
}

static bool accepts(const struct capture_request *request)
{
    return request->mode == MODE_TRACE && request->engine == ENGINE_BTS &&
           (request->target == TARGET_COMMAND || request->target == TARGET_PROCESSES);
}

static const struct capture bts_capture = {"bts", accepts, run_bts};
REGISTRY_ADD(capture, bts_capture);

static void check_bts(finding_vector *findings)
{
    bool present = machine_has_bts();
    finding_add(findings, "Branch Trace Store", present ? VERDICT_WORKS : VERDICT_UNAVAILABLE, NULL,
                present ? "the CPU has one, for --engine bts"
                        : "this machine has none; only --engine bts needs it");
}

static const struct checkup bts_checkup = {35, check_bts};
REGISTRY_ADD(checkup, bts_checkup);

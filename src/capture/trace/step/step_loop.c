/* The step engine's main loop, and how threads and programs begin and end in it. */
#include "base/clock.h"
#include "capture/process/interrupted_call.h"
#include "capture/process/procfs.h"
#include "capture/targets.h"
#include "capture/trace/step/stepping.h"
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define TICK_INTERVAL (50 * NS_PER_MS)
#define TRACE_OPTIONS \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

static void take_end(struct step_engine *engine, uint32_t tid, int wait_status)
{
    struct session *session = engine->session;
    struct stepped_thread *thread = map_pointer(&engine->threads, tid);
    struct tracked_thread *tracked = tracker_find_thread(session->tracker, tid);
    if (thread)
        step_engine_remove_thread(engine, thread, tid);
    if (tracked && tracked->process->pid == tid)
        trace_session_note_exit(&engine->trace, tracked->process, wait_status);
    if (tracked)
        tracker_exit(session->tracker, tracked, clock_now());
    if (tid == (uint32_t)session->command.pid) {
        launch_set_ended(&session->command, wait_status);
        step_engine_release(engine);
    }
}

static uint32_t event_message(uint32_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return (uint32_t)message;
}

/* `early` holds the first stops that came before the parent's report. */
static void take_clone(struct step_engine *engine, struct stepped_thread *parent, struct map *early)
{
    uint32_t tid = event_message(parent->tracked->tid);
    const struct map_entry *seen = map_find(early, tid);
    struct tracee_stop stop = !tid   ? (struct tracee_stop){TRACEE_ENDED}
                              : seen ? tracee_stop_of_status((int)seen->value)
                                     : tracee_wait(tid);
    map_remove(early, tid);
    struct thread_status status;
    struct registers theirs, ours;
    enum isa isa;
    if (stop.kind == TRACEE_ENDED || !procfs_read_status(tid, &status) ||
        !tracee_read_registers(tid, &theirs, &isa))
        return;
    if (status.pid == tid && engine->session->request->no_children) {
        tracee_detach(tid, 0);
        return;
    }
    struct stepped_thread *child = step_engine_add_thread(
        engine, tracker_clone(engine->session->tracker, parent->tracked->process->pid,
                              parent->tracked->tid, status.pid, tid, clock_now()));
    if (status.pid == tid)
        step_engine_scan(engine, child->tracked->process);
    uint8_t pointer = arch_of_isa(isa)->stack_pointer;
    bool same_stack = tracee_read_registers(parent->tracked->tid, &ours, &isa) &&
                      ours.values[pointer] == theirs.values[pointer];
    if (same_stack && parent->walker) {
        child->walker = trace_walker_open(engine->builder, child->tracked->id);
        trace_stream_inherit(trace_walker_stream(child->walker),
                             trace_walker_stream(parent->walker));
    }
    child->has_callers = same_stack;
    if (stop.event == PTRACE_EVENT_EXIT)
        ptrace(PTRACE_CONT, tid, NULL, NULL);
    else
        stepping_take_stop(engine, child, stop);
}

/* Whichever thread called exec, it is now the process's first. */
static struct stepped_thread *take_exec(struct step_engine *engine, uint32_t pid)
{
    const uint32_t old_tids[] = {event_message(pid), pid};
    for (size_t i = 0; i < COUNT_OF(old_tids); i++) {
        struct stepped_thread *old = map_pointer(&engine->threads, old_tids[i]);
        if (old)
            step_engine_remove_thread(engine, old, old_tids[i]);
    }
    /* The others have been killed, but their ends may not have been reported yet. */
    AUTO(vector_deinit) u32_vector others = {0};
    map_for_each(entry, &engine->threads)
        if (((struct stepped_thread *)entry->pointer)->tracked->process->pid == pid)
            vector_push(&others, (uint32_t)entry->key);
    vector_for_each(tid, &others)
        step_engine_remove_thread(engine, map_pointer(&engine->threads, *tid), *tid);

    struct tracker *tracker = engine->session->tracker;
    struct thread_status status = {0};
    procfs_read_status(pid, &status);
    struct stepped_thread *thread =
        step_engine_add_thread(engine, tracker_exec(tracker, pid, status.name, clock_now()));
    thread->motion = MOTION_IN_CALL;
    step_engine_scan(engine, thread->tracked->process);
    return thread;
}

/* A first thread that ends before the others is reported only after them, and cannot be let go. */
static void take_exit(struct step_engine *engine, struct stepped_thread *thread)
{
    uint32_t tid = thread->tracked->tid;
    struct thread_status status;
    if (procfs_read_status(tid, &status))
        tracker_rename(engine->session->tracker, thread->tracked, status.name);
    int wait_status = (int)event_message(tid);
    if (tid == thread->tracked->process->pid || wait_status)
        trace_session_note_exit(&engine->trace, thread->tracked->process, wait_status);
    trace_session_note_crash(&engine->trace, thread->tracked, &thread->signal, thread->pc,
                             wait_status);
    if (tracee_detach(tid, 0)) {
        struct tracked_thread *tracked = thread->tracked;
        step_engine_remove_thread(engine, thread, tid);
        tracker_exit(engine->session->tracker, tracked, clock_now());
    }
}

static void take_status(struct step_engine *engine, uint32_t tid, int wait_status,
                        struct map *early)
{
    struct tracee_stop stop = tracee_stop_of_status(wait_status);
    struct stepped_thread *thread = map_pointer(&engine->threads, tid);
    if (stop.kind == TRACEE_ENDED) {
        map_remove(early, tid);
        take_end(engine, tid, wait_status);
    } else if (stop.event == PTRACE_EVENT_EXEC) {
        stepping_continue_call(engine, take_exec(engine, tid));
    } else if (tid == engine->launching || (!thread && stop.event == PTRACE_EVENT_EXIT)) {
        ptrace(stop.kind == TRACEE_JOB_STOPPED ? PTRACE_LISTEN : PTRACE_CONT, tid, NULL,
               (long)stop.signal);
    } else if (!thread) {
        map_at(early, tid)->value = (uint32_t)wait_status;
    } else if (stop.event == PTRACE_EVENT_EXIT) {
        take_exit(engine, thread);
    } else if (stop.kind == TRACEE_EVENT && stop.event) {
        take_clone(engine, thread, early);
        stepping_continue_call(engine, thread);
    } else {
        stepping_take_stop(engine, thread, stop);
    }
    if (stop.event == PTRACE_EVENT_EXEC || stop.kind == TRACEE_ENDED)
        engine->launching = 0;
}

/* waitpid() always reports the earliest of the tracees that have stopped, so a thread that keeps
 * stepping would starve the others, unless all stops are taken in rounds. Gives how many there
 * were, or -1 if there can be none. */
static int take_round(struct step_engine *engine, struct map *early)
{
    struct report {
        uint32_t tid;
        int wait_status;
    };
    AUTO(vector_deinit) VECTOR(struct report) reports = {0};
    int count = 0, wait_status;
    pid_t tid;
    while ((tid = waitpid(-1, &wait_status, __WALL | WNOHANG)) > 0) {
        count++;
        /* A new thread's first stop must be at hand when its parent's is taken. */
        if (engine->threads.count <= 1 || !map_find(&engine->threads, (uint32_t)tid)) {
            take_status(engine, (uint32_t)tid, wait_status, early);
            break;
        }
        vector_push(&reports, (struct report){(uint32_t)tid, wait_status});
    }
    if (!count && tid < 0 && errno == ECHILD)
        return -1;
    vector_for_each(report, &reports)
        take_status(engine, report->tid, report->wait_status, early);
    return count;
}

static struct error *tick(struct step_engine *engine)
{
    if (session_should_stop(engine->session))
        step_engine_release(engine);
    TRY(trace_builder_tick(engine->builder));
    return session_tick(engine->session);
}

static struct error *follow(struct step_engine *engine)
{
    AUTO(map_deinit) struct map early = {0};
    struct error *error = NULL;
    sigset_t child, old_mask;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, &old_mask);
    const struct timespec patience = clock_timespec(TICK_INTERVAL);
    for (uint64_t next_tick = 0; engine->threads.count || engine->launching;) {
        int count = take_round(engine, &early);
        if (count < 0)
            break;
        if (!count)
            sigtimedwait(&child, NULL, &patience);
        if (clock_now() >= next_tick && !error) {
            next_tick = clock_now() + TICK_INTERVAL;
            if ((error = tick(engine)))
                step_engine_release(engine);
        }
    }
    map_for_each(entry, &early)
        tracee_detach((uint32_t)entry->key, 0);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    return error;
}

/* Threads may appear meanwhile: those that a seized one makes are seized with it. */
static struct error *attach(void *context, uint32_t pid)
{
    struct step_engine *engine = context;
    AUTO(vector_deinit) u32_vector tids = {0};
    for (bool found = true; found;) {
        found = false;
        TRY(procfs_list_threads(pid, &tids));
        vector_for_each(tid, &tids) {
            struct thread_status status;
            if (map_find(&engine->threads, *tid) || !procfs_read_status(*tid, &status) ||
                !status.has_memory || status.tracer == (uint32_t)gettid())
                continue;
            uint64_t call_began = interrupted_call_find_start(*tid);
            struct error *error = tracee_seize(*tid, TRACE_OPTIONS);
            if (error && error->number != ESRCH)
                return error;
            if (error_discard(error))
                continue;
            struct tracked_thread *tracked =
                tracker_thread(engine->session->tracker, status.pid, *tid, clock_now());
            struct stepped_thread *thread = step_engine_add_thread(engine, tracked);
            thread->call_began = call_began;
            thread->has_callers = found = true;
            if (!map_find(&engine->processes, status.pid))
                step_engine_scan(engine, tracked->process);
        }
    }
    return NULL;
}

static struct error *seize_targets(struct step_engine *engine)
{
    struct session *session = engine->session;
    TRY(session_prepare_command(session));
    if (session->request->target == TARGET_PROCESSES) {
        TRY(targets_attach(session, attach, engine));
        return engine->threads.count ? NULL : error_create("the process has ended");
    }
    uint32_t pid = engine->launching = (uint32_t)session->command.pid;
    return tracee_seize(pid, TRACE_OPTIONS);
}

static struct error *run_step(struct session *session)
{
    if (arch_of_host()->isa != ISA_X86_64)
        return error_create("--engine step works only on x86-64");
    AUTO(step_engine_deinit) struct step_engine engine = {.session = session};
    struct trace_sink_options options;
    trace_session_init(&engine.trace, session);
    /* Threads that are seized but never stopped come to no harm when footfall exits. */
    TRY(seize_targets(&engine));
    TRY(trace_session_begin(&engine.trace, "step", &options));
    options.stack_pointers = true;
    engine.builder = trace_builder_create(session->recording, &options);
    if (!engine.launching)
        step_engine_interrupt_all(&engine);
    launch_release(&session->command);
    struct error *error = follow(&engine);
    launch_poll(&session->command);
    error = error_first(error, trace_builder_finish(engine.builder));
    return error ? error : trace_session_check_bounds(&engine.trace);
}

static bool accepts(const struct capture_request *request)
{
    return request->mode == MODE_TRACE && request->engine == ENGINE_STEP &&
           (request->target == TARGET_COMMAND || request->target == TARGET_PROCESSES);
}

static const struct capture step_capture = {"step", accepts, run_step};
REGISTRY_ADD(capture, step_capture);

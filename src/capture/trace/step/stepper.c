/* The threads and processes that the step engine follows, and its main loop. */
#include "capture/trace/step/stepper.h"

#include "base/clock.h"
#include "base/memory.h"
#include "capture/process/procfs.h"
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define TICK_INTERVAL (50 * NS_PER_MS)
#define TRACE_OPTIONS \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

void stepper_scan(struct stepper *stepper, struct tracked_process *tracked)
{
    struct map_entry *entry = map_at(&stepper->processes, tracked->pid);
    if (!entry->pointer)
        entry->pointer = MEMORY_NEW(struct stepped_process);
    struct stepped_process *process = entry->pointer;
    error_discard(tracker_scan(stepper->session->tracker, tracked->pid, clock_now()));
    size_t old_count = process->starts.count;
    process->starts.count = process->stops.count = 0;
    trace_session_find_all_bounds(&stepper->trace, tracked, &process->starts, &process->stops);
    process->version = ++stepper->versions;
    if (!stepper->trace.started && process->starts.count != old_count)
        stepper_interrupt_all(stepper);
}

struct stepped_thread *stepper_add_thread(struct stepper *stepper, struct tracked_thread *tracked)
{
    struct stepped_thread *thread = MEMORY_NEW(struct stepped_thread);
    *thread = (struct stepped_thread){.tracked = tracked, .call = -1};
    map_at(&stepper->threads, tracked->tid)->pointer = thread;
    return thread;
}

void stepper_remove_thread(struct stepper *stepper, struct stepped_thread *thread, uint32_t tid)
{
    if (thread->walker) {
        struct trace_place place =
            trace_session_place(&stepper->trace, thread->tracked->process, thread->pc);
        trace_walker_set_time(thread->walker, clock_now());
        if (thread->motion != MOTION_IN_CALL)
            trace_walker_cut(thread->walker, WALKER_WHOLE_PIECE, &place, thread->stack_pointer);
        trace_walker_close(thread->walker);
    }
    map_remove(&stepper->threads, tid);
    free(thread);
}

void stepper_interrupt_all(struct stepper *stepper)
{
    map_for_each(entry, &stepper->threads) {
        struct stepped_thread *thread = entry->pointer;
        /* One that is in a system call notices --start on its way out. */
        if (stepper->releasing || thread->motion == MOTION_FREE)
            thread->was_disturbed = tracee_interrupt((uint32_t)entry->key);
    }
}

void stepper_release(struct stepper *stepper)
{
    if (stepper->releasing)
        return;
    stepper->releasing = true;
    stepper_interrupt_all(stepper);
}

static void take_end(struct stepper *stepper, uint32_t tid, int wait_status)
{
    struct session *session = stepper->session;
    struct stepped_thread *thread = map_pointer(&stepper->threads, tid);
    struct tracked_thread *tracked = tracker_find_thread(session->tracker, tid);
    if (thread)
        stepper_remove_thread(stepper, thread, tid);
    if (tracked && tracked->process->pid == tid)
        trace_session_note_exit(&stepper->trace, tracked->process, wait_status);
    if (tracked)
        tracker_exit(session->tracker, tracked, clock_now());
    if (tid == (uint32_t)session->command.pid) {
        launch_set_ended(&session->command, wait_status);
        stepper_release(stepper);
    }
}

static uint32_t event_message(uint32_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return (uint32_t)message;
}

/* `early` holds the first stops that came before the parent's report. */
static void take_clone(struct stepper *stepper, struct stepped_thread *parent, struct map *early)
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
    struct stepped_thread *child = stepper_add_thread(
        stepper, tracker_clone(stepper->session->tracker, parent->tracked->process->pid,
                               parent->tracked->tid, status.pid, tid, clock_now()));
    if (status.pid == tid)
        stepper_scan(stepper, child->tracked->process);
    uint8_t pointer = arch_of_isa(isa)->stack_pointer;
    bool same_stack = tracee_read_registers(parent->tracked->tid, &ours, &isa) &&
                      ours.values[pointer] == theirs.values[pointer];
    if (same_stack && parent->walker) {
        child->walker = trace_walker_open(stepper->builder, child->tracked->id);
        trace_stream_inherit(trace_walker_stream(child->walker),
                             trace_walker_stream(parent->walker));
    }
    child->has_callers = same_stack;
    if (stop.event == PTRACE_EVENT_EXIT)
        ptrace(PTRACE_CONT, tid, NULL, NULL);
    else
        stepping_take_stop(stepper, child, stop);
}

/* Whichever thread called exec, it is now the process's first. */
static struct stepped_thread *take_exec(struct stepper *stepper, uint32_t pid)
{
    const uint32_t old_tids[] = {event_message(pid), pid};
    for (size_t i = 0; i < COUNT_OF(old_tids); i++) {
        struct stepped_thread *old = map_pointer(&stepper->threads, old_tids[i]);
        if (old)
            stepper_remove_thread(stepper, old, old_tids[i]);
    }
    /* The others have been killed, but their ends may not have been reported yet. */
    AUTO(vector_deinit) u32_vector others = {0};
    map_for_each(entry, &stepper->threads)
        if (((struct stepped_thread *)entry->pointer)->tracked->process->pid == pid)
            vector_push(&others, (uint32_t)entry->key);
    vector_for_each(tid, &others)
        stepper_remove_thread(stepper, map_pointer(&stepper->threads, *tid), *tid);

    struct tracker *tracker = stepper->session->tracker;
    struct thread_status status = {0};
    procfs_read_status(pid, &status);
    struct stepped_thread *thread =
        stepper_add_thread(stepper, tracker_exec(tracker, pid, status.name, clock_now()));
    thread->motion = MOTION_IN_CALL;
    stepper_scan(stepper, thread->tracked->process);
    return thread;
}

/* A first thread that ends before the others is reported only after them, and cannot be let go. */
static void take_exit(struct stepper *stepper, struct stepped_thread *thread)
{
    uint32_t tid = thread->tracked->tid;
    struct thread_status status;
    if (procfs_read_status(tid, &status))
        tracker_rename(stepper->session->tracker, thread->tracked, status.name);
    int wait_status = (int)event_message(tid);
    if (tid == thread->tracked->process->pid || wait_status)
        trace_session_note_exit(&stepper->trace, thread->tracked->process, wait_status);
    if (tracee_detach(tid, 0)) {
        struct tracked_thread *tracked = thread->tracked;
        stepper_remove_thread(stepper, thread, tid);
        tracker_exit(stepper->session->tracker, tracked, clock_now());
    }
}

static void take_status(struct stepper *stepper, uint32_t tid, int wait_status, struct map *early)
{
    struct tracee_stop stop = tracee_stop_of_status(wait_status);
    struct stepped_thread *thread = map_pointer(&stepper->threads, tid);
    if (stop.kind == TRACEE_ENDED) {
        map_remove(early, tid);
        take_end(stepper, tid, wait_status);
    } else if (stop.event == PTRACE_EVENT_EXEC) {
        stepping_continue_call(stepper, take_exec(stepper, tid));
    } else if (tid == stepper->launching || (!thread && stop.event == PTRACE_EVENT_EXIT)) {
        ptrace(stop.kind == TRACEE_JOB_STOPPED ? PTRACE_LISTEN : PTRACE_CONT, tid, NULL,
               (long)stop.signal);
    } else if (!thread) {
        map_at(early, tid)->value = (uint32_t)wait_status;
    } else if (stop.event == PTRACE_EVENT_EXIT) {
        take_exit(stepper, thread);
    } else if (stop.kind == TRACEE_EVENT && stop.event) {
        take_clone(stepper, thread, early);
        stepping_continue_call(stepper, thread);
    } else {
        stepping_take_stop(stepper, thread, stop);
    }
    if (stop.event == PTRACE_EVENT_EXEC || stop.kind == TRACEE_ENDED)
        stepper->launching = 0;
}

static struct error *tick(struct stepper *stepper)
{
    if (session_should_stop(stepper->session))
        stepper_release(stepper);
    TRY(trace_builder_tick(stepper->builder));
    return session_tick(stepper->session);
}

static struct error *follow(struct stepper *stepper)
{
    AUTO(map_deinit) struct map early = {0};
    struct error *error = NULL;
    sigset_t child, old_mask;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, &old_mask);
    const struct timespec patience = clock_timespec(TICK_INTERVAL);
    for (uint64_t next_tick = 0; stepper->threads.count || stepper->launching;) {
        int wait_status;
        pid_t tid = waitpid(-1, &wait_status, __WALL | WNOHANG);
        if (tid > 0)
            take_status(stepper, (uint32_t)tid, wait_status, &early);
        else if (tid == 0)
            sigtimedwait(&child, NULL, &patience);
        else if (errno == ECHILD)
            break;
        if (clock_now() >= next_tick && !error) {
            next_tick = clock_now() + TICK_INTERVAL;
            if ((error = tick(stepper)))
                stepper_release(stepper);
        }
    }
    map_for_each(entry, &early)
        tracee_detach((uint32_t)entry->key, 0);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    return error;
}

/* Threads may appear meanwhile: those that a seized one makes are seized with it. */
static struct error *attach(struct stepper *stepper, uint32_t pid)
{
    AUTO(vector_deinit) u32_vector tids = {0};
    for (bool found = true; found;) {
        found = false;
        TRY(procfs_list_threads(pid, &tids));
        vector_for_each(tid, &tids) {
            struct thread_status status;
            if (map_find(&stepper->threads, *tid) || !procfs_read_status(*tid, &status) ||
                !status.has_memory || status.tracer == (uint32_t)gettid())
                continue;
            struct error *error = tracee_seize(*tid, TRACE_OPTIONS);
            if (error && error->number != ESRCH)
                return error;
            if (error_discard(error))
                continue;
            struct tracked_thread *tracked =
                tracker_thread(stepper->session->tracker, status.pid, *tid, clock_now());
            stepper_add_thread(stepper, tracked)->has_callers = found = true;
            if (!map_find(&stepper->processes, status.pid))
                stepper_scan(stepper, tracked->process);
        }
    }
    return NULL;
}

static struct error *seize_targets(struct stepper *stepper)
{
    struct session *session = stepper->session;
    TRY(session_prepare_command(session));
    if (session->request->target == TARGET_PROCESSES) {
        vector_for_each(pid, &session->request->pids)
            TRY(attach(stepper, *pid));
        return stepper->threads.count ? NULL : error_create("the process has ended");
    }
    uint32_t pid = stepper->launching = (uint32_t)session->command.pid;
    return tracee_seize(pid, TRACE_OPTIONS);
}

static void stepper_deinit(struct stepper *stepper)
{
    map_for_each(entry, &stepper->threads)
        free(entry->pointer);
    map_deinit(&stepper->threads);
    map_for_each(entry, &stepper->processes) {
        struct stepped_process *process = entry->pointer;
        vector_deinit(&process->starts);
        vector_deinit(&process->stops);
        free(process);
    }
    map_deinit(&stepper->processes);
    trace_builder_destroy(stepper->builder);
    trace_session_deinit(&stepper->trace);
}

static struct error *run_step(struct session *session)
{
    if (arch_of_host()->isa != ISA_X86_64)
        return error_create("--engine step works only on x86-64");
    AUTO(stepper_deinit) struct stepper stepper = {.session = session};
    struct trace_sink_options options;
    trace_session_init(&stepper.trace, session);
    /* Threads that are seized but never stopped come to no harm when footfall exits. */
    TRY(seize_targets(&stepper));
    TRY(trace_session_begin(&stepper.trace, "step", &options));
    options.stack_pointers = true;
    stepper.builder = trace_builder_create(session->recording, &options);
    if (!stepper.launching)
        stepper_interrupt_all(&stepper);
    launch_release(&session->command);
    struct error *error = follow(&stepper);
    launch_poll(&session->command);
    error = error_first(error, trace_builder_finish(stepper.builder));
    return error ? error : trace_session_check_bounds(&stepper.trace);
}

static bool accepts(const struct capture_request *request)
{
    return request->mode == MODE_TRACE && request->engine == ENGINE_STEP &&
           (request->target == TARGET_COMMAND || request->target == TARGET_PROCESSES);
}

static const struct capture step_capture = {"step", accepts, run_step};
REGISTRY_ADD(capture, step_capture);

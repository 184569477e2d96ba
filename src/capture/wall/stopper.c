#include "capture/wall/stopper.h"

#include "base/clock.h"
#include "base/helper_thread.h"
#include "base/memory.h"
#include "capture/process/call_remainder.h"
#include "capture/process/interrupted_call.h"
#include "capture/process/target_memory.h"
#include "capture/scheduling.h"
#include "capture/wall/thread_files.h"
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    MOST_WORKERS = 128,
    RED_ZONE = 128,
    PATIENCE_SECONDS = 1
};

struct stopper {
    uint32_t child;
    pthread_mutex_t lock;
    pthread_cond_t asked, answered;
    sigset_t old_mask;
    struct brief_stop *requests, *results;
    size_t unanswered; /* stops that are asked for or under way */
    VECTOR(pthread_t) workers;
    size_t retired; /* workers that have left early */
    bool closing;
};

void stop_destroy(struct brief_stop *stop)
{
    error_destroy(stop->refusal);
    buffer_deinit(&stop->stack);
    buffer_deinit(&stop->other_bytes);
    runtime_snapshot_deinit(&stop->interpreted);
    free(stop);
}

static void copy_state(struct brief_stop *stop, uint32_t tid)
{
    interrupted_call_expose(tid);
    if (!tracee_read_registers(tid, &stop->registers, &stop->isa))
        return;
    uint64_t sp = stop->registers.values[arch_of_isa(stop->isa)->stack_pointer];
    size_t size = RED_ZONE + stop->copy_size;
    uint8_t *room = buffer_room(&stop->stack, size);
    stop->stack_address = sp - RED_ZONE;
    stop->stack.size = target_memory_read(tid, stop->stack_address, room, size);
    if (!stop->stack.size) { /* the stack has not grown that far */
        stop->stack_address = sp;
        stop->stack.size = target_memory_read(tid, sp, room, size - RED_ZONE);
    }
    if (stop->other_stack)
        stop->other_bytes.size =
            target_memory_read(tid, stop->other_stack, buffer_room(&stop->other_bytes, size), size);
    struct unwind_input input = {.stack = stop->stack.bytes,
                                 .stack_address = stop->stack_address,
                                 .stack_size = stop->stack.size};
    runtime_snapshot_take(stop->runtimes, stop->pid, tid, &input, &stop->interpreted);
    stop->call = tracee_read_call(tid);
    stop->was_blocking = stop->call.number >= 0 &&
                         (stop->call.result == -EINTR || call_result_restarts(stop->call.result));
    stop->taken = true;
}

/* Waits for this worker's only tracee, whose id changes if it calls exec. False if it is gone. A
 * thread in an uninterruptible sleep may never stop, so here alone a worker can be cancelled. */
static bool await_tracee(siginfo_t *event)
{
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    int failed = waitid(P_ALL, 0, event, WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    return !failed;
}

/* All the time that this worker has waited for a CPU. */
static uint64_t own_delay(struct thread_files *own_files)
{
    struct schedstat counters = {0};
    thread_files_schedstat(own_files, &counters);
    return counters.runnable;
}

/* False if the worker is left tracing the ended command, which the session will reap. */
static bool serve_tracee(const struct stopper *stopper, struct brief_stop *stop,
                         struct thread_files *own_files, uint64_t delay_before)
{
    uint64_t asked_at = clock_now();
    for (siginfo_t event; await_tracee(&event);) {
        uint32_t tid = (uint32_t)event.si_pid;
        if (event.si_code != CLD_TRAPPED && event.si_code != CLD_STOPPED) {
            if (tid == stopper->child)
                return false;
            tracee_wait(tid); /* hands the news on to its parent */
            break;
        }
        stop->stopped_at = clock_now();
        uint64_t delay = own_delay(own_files) - delay_before; /* the thread was stopped meanwhile */
        struct tracee_stop reason = tracee_stop_of_status(W_STOPCODE(event.si_status));
        copy_state(stop, tid);
        if (stop->taken && reason.kind != TRACEE_JOB_STOPPED)
            stop->cut_call = interrupted_call_resume(tid, 0) == CALL_CUT;
        stop->halted = clock_now() - stop->stopped_at + MIN(delay, stop->stopped_at - asked_at);
        if (tracee_detach(tid, reason.signal))
            break;
    }
    return true;
}

/* The look that asked for the stop may have been a while ago. */
static bool is_as_seen(const struct brief_stop *stop)
{
    AUTO(thread_files_deinit) struct thread_files files;
    struct schedstat counters;
    struct thread_status status;
    thread_files_init(&files, stop->pid, stop->tid, INT32_MAX);
    if (stop->most_arrivals != UINT64_MAX)
        return thread_files_schedstat(&files, &counters) &&
               counters.arrivals <= stop->most_arrivals;
    return procfs_read_status(stop->tid, &status) && status.state == 'R' &&
           status.sleeps <= stop->most_sleeps;
}

static bool make_stop(const struct stopper *stopper, struct brief_stop *stop,
                      struct thread_files *own_files)
{
    buffer_room(&stop->stack, RED_ZONE + stop->copy_size);
    uint64_t delay = own_delay(own_files);
    if (!is_as_seen(stop) || (stop->refusal = tracee_seize(stop->tid, 0)))
        return true;
    tracee_interrupt(stop->tid);
    return serve_tracee(stopper, stop, own_files, delay);
}

static void destroy_cancelled(void *stop)
{
    stop_destroy(stop);
}

static bool make_stop_cancellably(const struct stopper *stopper, struct brief_stop *stop)
{
    volatile bool may_go_on = false;
    AUTO(thread_files_deinit) struct thread_files own_files;
    thread_files_init(&own_files, (uint32_t)getpid(), (uint32_t)gettid(), INT32_MAX);
    pthread_cleanup_push(destroy_cancelled, stop);
    may_go_on = make_stop(stopper, stop, &own_files);
    pthread_cleanup_pop(false);
    return may_go_on;
}

static void *work(void *argument)
{
    struct stopper *stopper = argument;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    pthread_mutex_lock(&stopper->lock);
    for (bool may_go_on = true; may_go_on && !stopper->closing;) {
        struct brief_stop *stop = stopper->requests;
        if (!stop) {
            pthread_cond_wait(&stopper->asked, &stopper->lock);
            continue;
        }
        stopper->requests = stop->next;
        pthread_mutex_unlock(&stopper->lock);
        may_go_on = make_stop_cancellably(stopper, stop);
        pthread_mutex_lock(&stopper->lock);
        stop->next = stopper->results;
        stopper->results = stop;
        stopper->unanswered--;
        pthread_cond_signal(&stopper->answered);
    }
    stopper->retired++;
    pthread_mutex_unlock(&stopper->lock);
    return NULL;
}

static bool add_worker(struct stopper *stopper)
{
    pthread_t worker;
    bool added =
        stopper->workers.count < MOST_WORKERS && !helper_thread_start(&worker, work, stopper);
    if (added)
        vector_push(&stopper->workers, worker);
    return added;
}

static void hold_suspension(sigset_t *old_mask)
{
    sigset_t suspension;
    sigemptyset(&suspension);
    sigaddset(&suspension, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &suspension, old_mask);
}

static struct timespec end_of_patience(void)
{
    return clock_timespec(clock_read(CLOCK_REALTIME) + PATIENCE_SECONDS * NS_PER_SECOND);
}

struct stopper *stopper_create(uint32_t child)
{
    struct stopper *stopper = MEMORY_NEW(struct stopper);
    stopper->child = child;
    pthread_mutex_init(&stopper->lock, NULL);
    pthread_cond_init(&stopper->asked, NULL);
    pthread_cond_init(&stopper->answered, NULL);
    hold_suspension(&stopper->old_mask);
    return stopper;
}

static void destroy_list(struct brief_stop *stop)
{
    for (struct brief_stop *next; stop; stop = next) {
        next = stop->next;
        stop_destroy(stop);
    }
}

void stopper_destroy(struct stopper *stopper)
{
    if (!stopper)
        return;
    pthread_mutex_lock(&stopper->lock);
    stopper->closing = true;
    pthread_cond_broadcast(&stopper->asked);
    pthread_mutex_unlock(&stopper->lock);

    /* The kernel lets a tracee go when its tracer ends. */
    struct timespec deadline = end_of_patience();
    vector_for_each(worker, &stopper->workers)
        if (pthread_timedjoin_np(*worker, NULL, &deadline)) {
            pthread_cancel(*worker);
            pthread_join(*worker, NULL);
        }
    destroy_list(stopper->requests);
    destroy_list(stopper->results);
    vector_deinit(&stopper->workers);
    pthread_sigmask(SIG_SETMASK, &stopper->old_mask, NULL);
    pthread_cond_destroy(&stopper->asked);
    pthread_cond_destroy(&stopper->answered);
    pthread_mutex_destroy(&stopper->lock);
    free(stopper);
}

bool stopper_ask(struct stopper *stopper, const struct brief_stop *request)
{
    pthread_mutex_lock(&stopper->lock);
    bool accepted =
        stopper->unanswered + stopper->retired < stopper->workers.count || add_worker(stopper);
    if (accepted) {
        struct brief_stop *stop = memory_copy(request, sizeof(*request));
        stop->next = stopper->requests;
        stopper->requests = stop;
        stopper->unanswered++;
    }
    pthread_mutex_unlock(&stopper->lock);
    if (accepted)
        pthread_cond_signal(&stopper->asked);
    return accepted;
}

static void allow_suspension(struct stopper *stopper)
{
    sigset_t pending;
    if (sigpending(&pending) || !sigismember(&pending, SIGTSTP))
        return;
    struct timespec deadline = end_of_patience();
    pthread_mutex_lock(&stopper->lock);
    while (stopper->unanswered &&
           !pthread_cond_timedwait(&stopper->answered, &stopper->lock, &deadline))
        continue;
    bool quiet = !stopper->unanswered;
    pthread_mutex_unlock(&stopper->lock);
    if (quiet) {
        pthread_sigmask(SIG_SETMASK, &stopper->old_mask, NULL);
        hold_suspension(NULL);
    }
}

struct brief_stop *stopper_collect(struct stopper *stopper)
{
    allow_suspension(stopper);
    pthread_mutex_lock(&stopper->lock);
    struct brief_stop *stop = stopper->results;
    if (stop)
        stopper->results = stop->next;
    pthread_mutex_unlock(&stopper->lock);
    return stop;
}

#include "capture/wall/running_stack.h"

#include "base/clock.h"
#include "capture/wall/stopper.h"
#include <errno.h>
#include <string.h>

#define TIMER_PATIENCE (250 * NS_PER_MS)
#define SHORTEST_PAUSE (100 * NS_PER_MS)
#define LONGEST_PAUSE (60 * NS_PER_SECOND)

enum {
    FIRST_COPY_SIZE = 64 << 10, /* as much as a timer copies */
    COPY_GROWTH = 4,
    LARGEST_COPY_SIZE = 16 << 20,
    PAGE_BYTES = 4096,
};

static bool set_timer(struct wall *wall, struct wall_thread *thread)
{
    if (cpu_timer_is_set(&thread->timer))
        return true;
    if (!cpu_timer_set(&thread->timer, thread->tid, wall->sees_kernel, wall->period / 2,
                       wall_random(wall))) {
        struct error *error = error_errno(errno, "cannot set a timer on a running thread");
        threads_note_refusal(wall, error);
        error_destroy(error);
        return false;
    }
    vector_push(&wall->timed_threads, thread->tid);
    return true;
}

static bool ask_for_stop(struct wall *wall, struct wall_thread *thread, const struct look *look)
{
    struct stop_plan *plan = &thread->stops;
    bool is_running = look->state == STATE_RUNNING;
    if (plan->pending)
        return true;
    /* A thread that has just been woken is in the middle of a system call. */
    if (plan->refused || look->time < plan->paused_until || look->letter != 'R' ||
        (!is_running && (wall->running_only || look->sleeps != thread->sleeps)))
        return false;
    plan->copy_size = MAX(plan->copy_size, FIRST_COPY_SIZE);
    struct brief_stop request = {
        .pid = look->pid,
        .tid = look->tid,
        .runtimes = &wall->session->runtimes,
        .copy_size = plan->copy_size,
        .other_stack = plan->other_stack,
        .most_sleeps = wall->running_only ? UINT64_MAX : look->sleeps + plan->count,
        .most_arrivals = is_running ? UINT64_MAX : look->counters.arrivals,
    };
    return plan->pending = stopper_ask(wall->stopper, &request);
}

bool running_stack_await(struct wall *wall, struct wall_thread *thread, const struct look *look,
                         uint64_t count)
{
    struct awaited_stack *awaited = &thread->awaited;
    bool by_stop = !wall->has_timers || thread->stops.wanted;
    if (by_stop ? !ask_for_stop(wall, thread, look) : look->state != STATE_RUNNING)
        return false;
    if (!by_stop && map_find(&wall->session->runtimes.interpreters, look->pid))
        vector_push(&wall->interceptions, (struct interception){look->tid, look->cpu});
    else if (!by_stop && !set_timer(wall, thread))
        return false;
    if (!threads_is_awaiting(thread))
        awaited->first_period = thread->next_period;
    awaited->counts[look->state] += count;
    return true;
}

static struct sample sample_of_timer(struct wall *wall, struct wall_thread *thread)
{
    struct perf_sample source;
    if (!cpu_timer_read(&thread->timer, wall->record_room, &source))
        return (struct sample){.end = STACK_NOT_OBSERVED};
    struct unwind_input input = source.arch ? perf_sample_input(&source) : (struct unwind_input){0};
    AUTO(runtime_snapshot_deinit) struct runtime_snapshot interpreted = {0};
    if (source.arch)
        threads_read_interpreter(wall, thread, &input, &interpreted);
    struct sample sample = threads_walk(wall, thread, source.arch ? &input : NULL,
                                        source.kernel_chain, source.kernel_count, &interpreted);
    if (stack_end_is_beyond_copy(sample.end)) {
        thread->stops.wanted = wall->stopper != NULL;
        thread->stops.copy_size = COPY_GROWTH * FIRST_COPY_SIZE;
    }
    sample.time = source.origin.time;
    sample.system_call = system_call_of_sample(&wall->call_sites, wall->recording, &source);
    sample.raw = source.arch ? threads_keep_raw(wall, &input) : 0;
    sample.flags |= source.in_kernel ? SAMPLE_IN_KERNEL : 0;
    return sample;
}

/* The thread has moved on, so its memory cannot be read now. The next stop can copy more. */
struct copies {
    const struct brief_stop *stop;
    uint64_t first_miss;
};

static bool read_other_stack(void *context, uint64_t address, void *bytes, size_t size)
{
    struct copies *copies = context;
    const struct buffer *other = &copies->stop->other_bytes;
    uint64_t offset = address - copies->stop->other_stack;
    if (offset < other->size && size <= other->size - offset) {
        memcpy(bytes, other->bytes + offset, size);
        return true;
    }
    copies->first_miss = copies->first_miss ? copies->first_miss : address;
    return false;
}

static void plan_next_copy(struct stop_plan *plan, const struct brief_stop *stop, uint64_t miss)
{
    bool beyond_first =
        stop->stack.size >= stop->copy_size && miss - stop->stack_address < LARGEST_COPY_SIZE;
    bool beyond_other =
        stop->other_bytes.size >= stop->copy_size && miss - stop->other_stack < LARGEST_COPY_SIZE;
    if (beyond_first || beyond_other)
        plan->copy_size = MIN(COPY_GROWTH * plan->copy_size, LARGEST_COPY_SIZE);
    else
        plan->other_stack = miss & ~(uint64_t)(PAGE_BYTES - 1);
}

static struct sample sample_of_stop(struct wall *wall, struct wall_thread *thread,
                                    const struct brief_stop *stop)
{
    /* It was about to sleep, and would not have been running here but for the stop. */
    if (!stop->taken || (stop->was_blocking && !wall->running_only))
        return (struct sample){.end = STACK_NOT_OBSERVED};
    struct copies copies = {stop};
    const char *call = system_call_name(stop->isa, stop->call.number);
    struct unwind_input input = {
        .arch = arch_of_isa(stop->isa),
        .registers = stop->registers,
        .pc_is_return = system_call_precedes_pc(call, stop->call.number, stop->call.result != 0),
        .stack = stop->stack.bytes,
        .stack_address = stop->stack_address,
        .stack_size = stop->stack.size,
        .read = read_other_stack,
        .context = &copies,
    };
    struct sample sample = threads_walk(wall, thread, &input, NULL, 0, &stop->interpreted);
    if (copies.first_miss && sample.end != STACK_COMPLETE)
        plan_next_copy(&thread->stops, stop, copies.first_miss);
    sample.time = stop->stopped_at;
    sample.end = sample.end == STACK_UNREADABLE ? STACK_COPY_ENDED : sample.end;
    sample.system_call = recording_intern_string(wall->recording, call);
    sample.raw = threads_keep_raw(wall, &input);
    sample.flags |= stop->call.number >= 0 ? SAMPLE_IN_KERNEL : 0;
    return sample;
}

static void take_stop(struct wall *wall, const struct brief_stop *stop)
{
    if (stop->taken) {
        recording_add_to_counter(wall->recording, "stops", 1);
        recording_add_to_counter(wall->recording, COUNTER_HALTED, stop->halted);
    }
    if (stop->cut_call)
        recording_add_to_counter(wall->recording, "interrupted_calls", 1);
    if (stop->refusal)
        threads_note_refusal(wall, stop->refusal);
    struct wall_thread *thread = map_pointer(&wall->threads, stop->tid);
    if (!thread)
        return;
    struct stop_plan *plan = &thread->stops;
    plan->pending = false;
    plan->refused = stop->refusal != NULL;
    plan->count += stop->taken;
    thread->unsampled_queueing += (int64_t)stop->halted; /* which is sampled as runnable */
    if (stop->cut_call) {
        plan->pause = MIN(MAX(2 * plan->pause, SHORTEST_PAUSE), LONGEST_PAUSE);
        plan->paused_until = stop->stopped_at + plan->pause;
    }
    threads_end_awaiting(wall, thread, sample_of_stop(wall, thread, stop));
}

void running_stack_collect(struct wall *wall)
{
    size_t kept = 0;
    uint64_t now = clock_now();
    vector_for_each(tid, &wall->timed_threads) {
        struct wall_thread *thread = map_pointer(&wall->threads, *tid);
        if (!thread || !cpu_timer_is_set(&thread->timer))
            continue;
        if (cpu_timer_has_fired(&thread->timer))
            threads_end_awaiting(wall, thread, sample_of_timer(wall, thread));
        else if ((thread->state == STATE_BLOCKED &&
                  now > wall_time_of(wall, thread->awaited.first_period + 1) + TIMER_PATIENCE) ||
                 cpu_timer_has_hung_up(&thread->timer))
            threads_end_awaiting(wall, thread, (struct sample){.end = STACK_NOT_OBSERVED});
        else
            wall->timed_threads.items[kept++] = *tid;
    }
    wall->timed_threads.count = kept;
    for (struct brief_stop *stop; wall->stopper && (stop = stopper_collect(wall->stopper));
         stop_destroy(stop))
        take_stop(wall, stop);
}

static void move_to_cpu(struct wall *wall, uint32_t cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (wall->has_moved_cpu || !sched_getaffinity(0, sizeof(wall->usual_cpus), &wall->usual_cpus))
        wall->has_moved_cpu |= !sched_setaffinity(0, sizeof(one), &one);
}

void running_stack_release_cpu(struct wall *wall)
{
    if (wall->has_moved_cpu)
        sched_setaffinity(0, sizeof(wall->usual_cpus), &wall->usual_cpus);
    wall->has_moved_cpu = false;
}

void running_stack_intercept(struct wall *wall)
{
    while (wall->interceptions.count) {
        struct interception next = wall->interceptions.items[--wall->interceptions.count];
        struct wall_thread *thread = map_pointer(&wall->threads, next.tid);
        if (!thread || !threads_is_awaiting(thread))
            continue;
        move_to_cpu(wall, next.cpu);
        if (!set_timer(wall, thread))
            threads_end_awaiting(wall, thread, (struct sample){.end = STACK_NOT_OBSERVED});
        else if (wall->interceptions.count && /* the sampler's own sleep serves for the last */
                 poll(&(struct pollfd){thread->timer.descriptor, POLLIN}, 1, 1) > 0)
            running_stack_collect(wall);
    }
}

void running_stack_list_descriptors(const struct wall *wall, pollfd_vector *descriptors)
{
    vector_for_each(tid, &wall->timed_threads) {
        const struct wall_thread *thread = map_pointer(&wall->threads, *tid);
        if (thread && cpu_timer_is_set(&thread->timer))
            vector_push(descriptors, (struct pollfd){thread->timer.descriptor, POLLIN});
    }
}

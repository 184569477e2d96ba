#include "capture/wall/sampler_cpu.h"

#include "base/clock.h"

/* Two readings of a CPU's clock within one context switch differ by less than this. */
#define SAME_SWITCH (2 * NS_PER_US)
/* The sampler is late if it has waited longer than this for its CPU. */
#define PROMPTLY (50 * NS_PER_US)

struct sampler_arrival {
    uint64_t waited;          /* for the CPU */
    uint64_t time;            /* on that CPU's clock; 0 until it is needed */
    uint64_t load_tracked_at; /* the same moment, as in thread_sched */
};

static bool find_arrival(struct sampler_cpu *cpu, struct sampler_arrival *arrival)
{
    struct thread_sched own;
    if (!arrival->time && thread_files_sched(&cpu->files, &own)) {
        arrival->time = own.updated_at - (own.running - cpu->arrival.running);
        arrival->load_tracked_at = own.load_tracked_at;
    }
    return arrival->time;
}

/* The scheduler brings a thread's load up to date as it joins a queue, so one for which that was
 * after it left the CPU has been woken. That clock runs slow on a slow CPU, and leaves out the time
 * that a cgroup was throttled, so only moments near the sampler's arrival can be compared. */
static void find_wake_up(const struct sampler_arrival *arrival, struct look *look)
{
    int64_t queued = (int64_t)(arrival->load_tracked_at - look->load_tracked_at);
    if (queued > (int64_t)(arrival->waited + PROMPTLY) ||
        -queued > (int64_t)(clock_now() - look->time + PROMPTLY))
        return;
    look->queued_before_sampler = queued;
    look->was_woken |= queued + (int64_t)SAME_SWITCH < (int64_t)(arrival->time - look->left_cpu_at);
}

/* Where the moment is not known, a thread's counters say whether it has been queued so much. */
static bool was_woken_since(const struct sampler_arrival *arrival, const struct wall_thread *thread,
                            const struct look *look)
{
    return look->state == STATE_RUNNABLE &&
           (look->queued_before_sampler <= (int64_t)(arrival->waited + SAME_SWITCH) ||
            (look->was_woken && thread->unsampled_queueing < 0));
}

/* Whether the sampler gets its CPU promptly depends on who has it. So for a thread that has not
 * slept, its counters give the odds. */
static void draw_state(struct wall *wall, const struct wall_thread *thread, struct look *look)
{
    double elapsed = (double)(look->time - thread->looked_at);
    double running = (double)(look->counters.running - thread->counters.running) +
                     (double)thread->unsampled_running;
    look->state = wall_random_fraction(wall) * elapsed < running ? STATE_RUNNING : STATE_RUNNABLE;
}

static void correct(struct sampler_cpu *cpu, struct sampler_arrival *arrival, struct wall *wall,
                    struct wall_thread *thread, struct look *look)
{
    bool is_late = arrival->waited > PROMPTLY; /* even in real time, once that is throttled */
    bool has_slept = look_shows_sleep(look, thread);
    if ((is_late || !cpu->is_real_time) && !has_slept && look->is_queued) {
        draw_state(wall, thread, look);
        return;
    }
    if (has_slept && look->is_queued && look->load_tracked_at && find_arrival(cpu, arrival))
        find_wake_up(arrival, look);
    if (was_woken_since(arrival, thread, look))
        look->state = has_slept ? STATE_BLOCKED : STATE_RUNNING;
    if (look->result == LOOK_UNMOVED || !find_arrival(cpu, arrival))
        return;
    struct thread_sched sched;
    if (!look->left_cpu_at && thread_files_sched(&thread->files, &sched))
        look->left_cpu_at = sched.updated_at;
    /* In a virtual machine, the timer's interrupt is often held up until a thread goes to sleep.
     * The thread's counters then show more activity than its samples do. */
    bool was_missed = has_slept && thread->unsampled_activity > 0;
    uint64_t held_up = was_missed && !look->is_queued ? PROMPTLY : SAME_SWITCH;
    if (look->left_cpu_at + held_up < arrival->time - arrival->waited)
        return;
    /* Behind a third program, a thread can wake, run and sleep again while the sampler waits. */
    if (has_slept && !look->is_queued && !was_missed) {
        look->trust = TRUST_STATE;
        return;
    }
    bool was_displaced = look->left_cpu_at + SAME_SWITCH - arrival->time <= 2 * SAME_SWITCH;
    look->state = STATE_RUNNING;
    look->was_woken = false;
    if (has_slept && !was_displaced)
        look->trust = was_missed ? TRUST_STATE : TRUST_NOTHING;
    else if (has_slept && is_late && !cpu->is_real_time && !wall->running_only)
        look->trust = TRUST_STATE;
}

void sampler_cpu_correct(struct sampler_cpu *cpu, struct wall *wall, struct looks *looks)
{
    uint32_t own_cpu = (uint32_t)sched_getcpu();
    struct sampler_arrival arrival = {cpu->arrival.runnable - cpu->before.runnable};
    CPU_ZERO(&cpu->used);
    cpu->is_in_the_way = false;
    vector_for_each(look, &looks->items) {
        if (look->result < LOOK_UNMOVED || !look->has_details)
            continue;
        if (look->result == LOOK_MOVED || look->state != STATE_BLOCKED)
            CPU_SET(look->cpu, &cpu->used);
        if (look->cpu != own_cpu)
            continue;
        cpu->is_in_the_way |= look->state != STATE_BLOCKED;
        struct wall_thread *thread = map_pointer(&wall->threads, look->tid);
        if (thread)
            correct(cpu, &arrival, wall, thread, look);
    }
}

/* The kernel wakes a real-time thread where it last ran, even while another CPU is idle. */
void sampler_cpu_give_way(const struct sampler_cpu *cpu)
{
    cpu_set_t allowed, taken, others;
    if (!cpu->is_real_time || !cpu->is_in_the_way ||
        sched_getaffinity(0, sizeof(allowed), &allowed))
        return;
    CPU_AND(&taken, &allowed, &cpu->used);
    CPU_XOR(&others, &allowed, &taken);
    if (CPU_COUNT(&others) && !sched_setaffinity(0, sizeof(others), &others))
        sched_setaffinity(0, sizeof(allowed), &allowed);
}

#include "capture/wall/ended_threads.h"

#include "base/clock.h"
#include <stdio.h>

/* No round will come for the periods before this one. */
static uint64_t end_of_missed(const struct wall *wall)
{
    return MIN(wall_period_at(wall, clock_now()), wall->period_limit);
}

/* A thread has the missed periods whose middle it lived through. */
static uint64_t first_period_after(const struct wall *wall, uint64_t time)
{
    return wall_period_at(wall, time + wall->period / 2);
}

static const char *latest_name(const struct wall *wall, thread_id thread)
{
    return recording_string(wall->recording, wall->recording->threads.items[thread].name);
}

void ended_threads_add(struct wall *wall, const struct tracked_thread *tracked, uint64_t time)
{
    uint64_t first = MAX(wall->next_period, first_period_after(wall, time));
    if (first >= end_of_missed(wall))
        return;
    struct thread_status status = {.pid = tracked->process->pid, .inner_tid = tracked->tid};
    snprintf(status.name, sizeof(status.name), "%s", latest_name(wall, tracked->id));
    struct wall_thread *thread = threads_create(wall, tracked->tid, &status, time);
    thread->next_period = first;
    thread->counted_until = time;
    thread->switched_to = STATE_RUNNABLE;
}

static bool has_ended(const struct wall *wall, struct wall_thread *thread)
{
    struct thread_stat stat;
    if (thread->alive_until > wall->next_period)
        return false;
    if (!thread_files_stat(&thread->files, &stat) || stat.state == 'Z' || stat.state == 'X')
        return true;
    thread->alive_until = wall->next_period + 1;
    return false;
}

/* Each period goes to the state with the most time that has no sample yet. */
static void add_samples(struct wall *wall, struct wall_thread *thread, uint64_t end)
{
    /* A wait that the last look saw has kept its stack. */
    bool is_known = thread->has_off_cpu && !thread->has_switched;
    while (thread->next_period < end) {
        struct sample sample =
            is_known ? thread->off_cpu : (struct sample){.end = STACK_NOT_OBSERVED};
        sample.state = thread->switched_to;
        for (unsigned state = 0; state < STATE_COUNT; state++)
            if (thread->unsampled[state] > thread->unsampled[sample.state])
                sample.state = (uint8_t)state;
        threads_add_samples(wall, thread, sample, thread->next_period++, 1);
        thread->unsampled[sample.state] -= (int64_t)wall->period;
    }
}

void ended_threads_catch_up(struct wall *wall, struct wall_thread *thread, uint64_t time)
{
    uint64_t from = thread->counted_until;
    if (time <= from)
        return;
    thread->unsampled[thread->switched_to] += (int64_t)(time - from);
    thread->counted_until = time;
    uint64_t end = first_period_after(wall, time);
    if (end <= thread->next_period || !thread->id ||
        (end = MIN(end, end_of_missed(wall))) <= thread->next_period || !has_ended(wall, thread))
        return;
    thread->wanted = capture_wants_thread(wall->session->request, latest_name(wall, thread->id));
    if (thread->wanted)
        recording_add_to_counter(wall->recording, "inferred_ns",
                                 (end - thread->next_period) * wall->period);
    add_samples(wall, thread, end);
}

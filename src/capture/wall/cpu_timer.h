/*
 * Samples a running thread once, without stopping it, by a perf event that lives only until then.
 * An event that stayed would cost the thread a microsecond or more at every context switch.
 *
 * The timer counts the thread's CPU time. So the sample is a little later in that than the look
 * that asked for it, which favours no function, even if the thread sleeps in between.
 */
#pragma once

#include "capture/perf/record.h"
#include "capture/perf/ring.h"

/* All zeroes is a timer that is not set. */
struct cpu_timer {
    int descriptor; /* becomes readable when the timer fires */
    struct perf_ring ring;
    uint64_t delay;
    bool sees_kernel;
    /* These outlast the timer: the samples that were refused since one came on time. */
    unsigned misses;
    uint64_t missed_by; /* ns, of the last */
};

/* The first perf event on any thread of the machine takes milliseconds to open. Keep this
 * descriptor open while timers are in use, so that none of them is that one. */
int cpu_timer_prepare(void);

/* False, with errno set, on failure. `random` varies the delay, which may grow to `longest`. */
bool cpu_timer_set(struct cpu_timer *timer, uint32_t tid, bool sees_kernel, uint64_t longest,
                   uint64_t random);
void cpu_timer_cancel(struct cpu_timer *timer);

static inline bool cpu_timer_is_set(const struct cpu_timer *timer)
{
    return timer->ring.control;
}

static inline bool cpu_timer_has_fired(const struct cpu_timer *timer)
{
    return perf_ring_head(&timer->ring);
}

/* Whether its thread has ended. */
bool cpu_timer_has_hung_up(const struct cpu_timer *timer);

/* False if it first fired in a kernel that it may not see. The sample points into
 * `room`, which holds PERF_LARGEST_RECORD bytes. */
bool cpu_timer_read(struct cpu_timer *timer, void *room, struct perf_sample *sample);

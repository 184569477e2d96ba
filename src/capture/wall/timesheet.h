/*
 * How long a thread has been running, runnable and blocked, measured and not sampled. The scheduler
 * counts the first two, and the third is what is left of the thread's life. The counters lag: time
 * on a CPU shows at the next tick or switch, and time in a queue only when the wait is over. So
 * time counts as blocked only once it is certain that they will not claim it.
 */
#pragma once

#include "recording/model/rows.h"

/* /proc/PID/task/TID/schedstat. While it stays the same, the thread has not run. */
struct schedstat {
    uint64_t running, runnable; /* ns */
    uint64_t arrivals;          /* on a CPU */
};

static inline bool schedstat_equal(const struct schedstat *a, const struct schedstat *b)
{
    return a->running == b->running && a->runnable == b->runnable && a->arrivals == b->arrivals;
}

enum activity {
    ACTIVITY_UNCHECKED, /* as at the last reading, unless it has been woken and is still queued */
    ACTIVITY_BLOCKED,
    ACTIVITY_ACTIVE, /* on a CPU or in its queue */
};

struct timesheet {
    uint64_t spent[STATE_COUNT]; /* ns since `start`; none ever goes down */
    uint64_t start;
    struct schedstat base, last; /* at `start` and at `last_time` */
    uint64_t last_time;
    uint64_t counted_until;       /* the counters hold all that happened before this */
    uint64_t silent_since;        /* it has been active since then with no sign of a CPU; or 0 */
    uint64_t stolen[STATE_COUNT]; /* time in each state that the counters leave out */
    uint64_t timed, timed_since;  /* ns that the timer saw it run, before and after `last_time` */
    bool blocked;                 /* when last checked */
};

void timesheet_init(struct timesheet *sheet, uint64_t start, const struct schedstat *base);

void timesheet_update(struct timesheet *sheet, uint64_t now, const struct schedstat *counters,
                      enum activity activity);

/* The timer found the thread on a CPU, after `duration` more of running. On a tickless CPU the
 * counters may not show that. */
void timesheet_saw_running(struct timesheet *sheet, uint64_t time, uint64_t duration);

/* Whether the timer has seen most of its running time, as it does not if that is in the kernel. */
bool timesheet_is_timed(const struct timesheet *sheet);

/* In place of a reading that can no longer be made: the thread ran for as long as the timer saw,
 * waited for a CPU in the same proportion as before, and was blocked for the rest. */
void timesheet_infer(struct timesheet *sheet, uint64_t now);

/* The thread never blocked after `spent[STATE_BLOCKED]` was `true_total`. The excess was taken from
 * it in a way that the scheduler does not count, and goes to `state`. */
void timesheet_deny_blocked(struct timesheet *sheet, uint64_t true_total, enum thread_state state);

/* Gives the time since the last reading to the state that the thread was then in. */
void timesheet_close(struct timesheet *sheet, uint64_t end);

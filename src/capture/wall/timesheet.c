#include "capture/wall/timesheet.h"

#include "base/clock.h"

/* Longer than any scheduler tick: an active thread that is silent for this long is queued. */
#define LONGEST_TICK (12 * NS_PER_MS)

static uint64_t excess(uint64_t amount, uint64_t floor)
{
    return amount > floor ? amount - floor : 0;
}

static void raise_to(uint64_t *total, uint64_t value)
{
    *total = MAX(*total, value);
}

void timesheet_init(struct timesheet *sheet, uint64_t start, const struct schedstat *base)
{
    *sheet = (struct timesheet){
        .start = start, .base = *base, .last = *base, .last_time = start, .counted_until = start};
}

void timesheet_update(struct timesheet *sheet, uint64_t now, const struct schedstat *counters,
                      enum activity activity)
{
    if (!schedstat_equal(counters, &sheet->last)) {
        raise_to(&sheet->counted_until, sheet->last_time);
        sheet->silent_since = 0;
    }
    sheet->last = *counters;
    sheet->last_time = now;
    sheet->timed += sheet->timed_since;
    sheet->timed_since = 0;
    if (activity != ACTIVITY_UNCHECKED)
        sheet->blocked = activity == ACTIVITY_BLOCKED;
    if (activity == ACTIVITY_BLOCKED) {
        sheet->counted_until = now;
        sheet->silent_since = 0;
    } else if (activity == ACTIVITY_ACTIVE && !sheet->silent_since) {
        sheet->silent_since = now;
    }

    uint64_t running =
        excess(counters->running, sheet->base.running) + sheet->stolen[STATE_RUNNING];
    uint64_t runnable =
        excess(counters->runnable, sheet->base.runnable) + sheet->stolen[STATE_RUNNABLE];
    uint64_t queued = sheet->silent_since ? excess(now, sheet->silent_since + LONGEST_TICK) : 0;
    raise_to(&sheet->spent[STATE_RUNNING], running);
    raise_to(&sheet->spent[STATE_RUNNABLE], runnable + queued);
    raise_to(&sheet->spent[STATE_BLOCKED],
             excess(sheet->counted_until, sheet->start + running + runnable));
}

void timesheet_saw_running(struct timesheet *sheet, uint64_t time, uint64_t duration)
{
    *(time > sheet->last_time ? &sheet->timed_since : &sheet->timed) += duration;
    if (sheet->silent_since)
        raise_to(&sheet->silent_since, time);
}

bool timesheet_is_timed(const struct timesheet *sheet)
{
    return sheet->spent[STATE_RUNNING] <= 2 * (sheet->timed + LONGEST_TICK);
}

void timesheet_infer(struct timesheet *sheet, uint64_t now)
{
    const uint64_t *spent = sheet->spent;
    uint64_t gap = excess(now, sheet->last_time), running = MIN(sheet->timed_since, gap);
    /* A short past is no guide to a long gap, so it gives no more queueing than it held. */
    double scale = running ? (double)running / (double)MAX(spent[STATE_RUNNING], running) : 0;
    struct schedstat counters = sheet->last;
    counters.running += running;
    counters.runnable += MIN((uint64_t)((double)spent[STATE_RUNNABLE] * scale), gap - running);
    timesheet_update(sheet, now, &counters, ACTIVITY_BLOCKED);
}

void timesheet_deny_blocked(struct timesheet *sheet, uint64_t true_total, enum thread_state state)
{
    uint64_t stolen = excess(sheet->spent[STATE_BLOCKED], true_total);
    sheet->stolen[state] += stolen;
    sheet->spent[STATE_BLOCKED] -= stolen;
    sheet->spent[state] += stolen;
}

void timesheet_close(struct timesheet *sheet, uint64_t end)
{
    uint64_t *spent = sheet->spent;
    uint64_t active = spent[STATE_RUNNING] + spent[STATE_RUNNABLE];
    uint64_t rest = excess(end, sheet->start + active + spent[STATE_BLOCKED]);
    /* After a late reading there can be more left than the counters could still come to claim. */
    uint64_t claimable = sheet->blocked ? 0 : excess(end, sheet->last_time) + 3 * LONGEST_TICK;
    spent[STATE_BLOCKED] += excess(rest, claimable);
    rest = MIN(rest, claimable);
    double queued_share = active ? (double)spent[STATE_RUNNABLE] / (double)active : 0;
    if (sheet->silent_since &&
        (!sheet->last.arrivals || sheet->last_time > sheet->silent_since + LONGEST_TICK))
        queued_share = 1;
    uint64_t queued = MIN(rest, (uint64_t)((double)rest * queued_share));
    spent[STATE_RUNNABLE] += queued;
    spent[STATE_RUNNING] += rest - queued;
}

#include "capture/wall/runnable.h"

#include "base/clock.h"
#include "capture/wall/switch_probe.h"
#include "capture/wall/switch_windows.h"

#define NEIGHBOUR_LIFETIME NS_PER_SECOND

enum {
    OFTEN = 3, /* switches a period, of at least 10 ms */
    /* Periods of runnable time without a sighting, after which a thread is worth a probe. */
    PATIENCE = 1,
    PATIENCE_IN_WINDOWS = 32,
};

/* The stack that was last seen in another state, if that was not long ago. */
static struct sample neighbouring_sighting(const struct watched_thread *thread)
{
    const struct account *accounts = thread->ledger.accounts;
    const struct sample *running = &accounts[STATE_RUNNING].latest,
                        *blocked = &accounts[STATE_BLOCKED].latest;
    const struct sample *latest = running->time > blocked->time ? running : blocked;
    if (!latest->weight || !latest->stack ||
        latest->time + NEIGHBOUR_LIFETIME < thread->sheet.last_time)
        return (struct sample){.end = STACK_NOT_OBSERVED};
    return (struct sample){.stack = latest->stack, .end = latest->end, .flags = SAMPLE_ESTIMATED};
}

static void add_sighting(struct watched_thread *thread, struct sample sighting, uint64_t weight)
{
    sighting.time = thread->sheet.last_time;
    sighting.weight = weight;
    sighting.state = STATE_RUNNABLE;
    sighting.cause = sighting.holder = 0;
    ledger_add_sighting(&thread->ledger, &sighting);
}

static uint64_t patience_unit(const struct watch *watch)
{
    return MAX(watch->period, 10 * NS_PER_MS);
}

static bool is_in_windows(struct watch *watch, struct watched_thread *thread, uint64_t arrivals,
                          uint64_t elapsed)
{
    uint64_t now = thread->sheet.last_time;
    if (!watch->windows || thread->shuns_windows)
        return false;
    if (arrivals >= OFTEN && arrivals * patience_unit(watch) >= OFTEN * elapsed) {
        switch_probe_close(watch, thread);
        switch_windows_enlist(watch, thread, now);
    }
    return now < thread->in_windows_until;
}

void runnable_sight(struct watch *watch, struct watched_thread *thread, uint64_t arrivals,
                    uint64_t elapsed)
{
    const struct standing_wait *standing = &thread->standing;
    uint64_t queued = thread->sheet.spent[STATE_RUNNABLE] - thread->explained_runnable;
    bool only_woken =
        standing->sighting.weight && thread->sheet.last.arrivals - standing->counters.arrivals <= 1;
    if (watch->stopper && !only_woken)
        return;
    thread->explained_runnable += queued;
    if (is_in_windows(watch, thread, arrivals, elapsed)) {
        thread->switches.wake_delay += (int64_t)queued;
        thread->unsighted += queued;
        thread->shuns_windows = thread->unsighted > PATIENCE_IN_WINDOWS * patience_unit(watch);
    } else if (thread->probe) {
        switch_probe_drain(watch, thread, queued);
    } else if (only_woken) {
        add_sighting(thread, standing->sighting, queued);
    } else {
        add_sighting(thread, neighbouring_sighting(thread), queued);
        thread->unsighted += queued;
        if (watch->sees_kernel && thread->unsighted >= PATIENCE * watch->period)
            switch_probe_open(watch, thread);
    }
}

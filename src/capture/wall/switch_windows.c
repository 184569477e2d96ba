#include "capture/wall/switch_windows.h"

#include "base/clock.h"
#include "base/memory.h"
#include "capture/perf/event_set.h"
#include "capture/perf/sampler.h"

#define SHORTEST_WINDOW (200 * NS_PER_US)
#define FIRST_WINDOW (2 * NS_PER_MS)
#define SHORTEST_INTERVAL (20 * NS_PER_MS)

enum {
    STRIDE = 7, /* one switch in this many is sampled; it falls in with no short cycle */
    PERIODS_TO_A_WINDOW = 5,
    PERIODS_TO_A_SAMPLE_TIMES_4 = 5, /* of each thread: what the length of a window aims at */
    MOST_THREADS_AIMED_AT = 192,
    INTERVALS_TO_SERVE = 2,
    MOST_EVENTS = 512,        /* each takes two system calls a window */
    TOGGLING_TIME_SHARE = 50, /* those take one part in this many of a CPU, at most */
};

struct switch_windows {
    struct event_set events;
    struct drain *drain;
    uint64_t interval, length; /* from one window to the next, on average; and of the next */
    uint64_t wanted_until;
    uint64_t rest; /* the least time from one window to the next that toggling leaves room for */
    uint64_t next_change;
    uint64_t since;                /* the start of the time that this window stands for */
    uint64_t opened_at, closed_at; /* `opened_at` is 0 between windows */

    uint64_t samples;  /* in this window, of any thread */
    u32_vector served; /* the tids that have records in it */
};

struct switch_windows *switch_windows_create(const struct watch *watch)
{
    if (watch->session->request->target == TARGET_CGROUP ||
        perf_sampler_facts(watch->sampler)->event_count > MOST_EVENTS)
        return NULL;
    struct switch_windows *windows = MEMORY_NEW(struct switch_windows);
    struct event_set *events = &windows->events;
    windows->interval = MAX(PERIODS_TO_A_WINDOW * watch->period, SHORTEST_INTERVAL);
    windows->length = FIRST_WINDOW;
    struct event_wish wish = {"context-switches", .period = STRIDE, .switches = true};
    if (!error_discard(event_set_open(events, watch->session, &wish)) &&
        !error_discard(drain_create(events->sources.items, events->sources.count, STRIDE, false,
                                    &windows->drain)))
        return windows;
    switch_windows_destroy(windows);
    return NULL;
}

void switch_windows_destroy(struct switch_windows *windows)
{
    if (!windows)
        return;
    drain_destroy(windows->drain);
    event_set_close(&windows->events);
    vector_deinit(&windows->served);
    free(windows);
}

void switch_windows_enlist(struct watch *watch, struct watched_thread *thread, uint64_t now)
{
    struct switch_windows *windows = watch->windows;
    if (now > windows->wanted_until && !windows->opened_at)
        windows->since = windows->next_change = now;
    windows->wanted_until = thread->in_windows_until = now + INTERVALS_TO_SERVE * windows->interval;
}

uint64_t switch_windows_next(const struct watch *watch)
{
    const struct switch_windows *windows = watch->windows;
    return windows && (windows->opened_at || windows->next_change < windows->wanted_until)
               ? windows->next_change
               : UINT64_MAX;
}

/* Records also come while the events are being toggled, which can take longer than a window. */
static bool is_within(const struct switch_windows *windows, uint64_t time)
{
    return time >= windows->opened_at && time < windows->closed_at;
}

/* NULL if the windows do not serve it. */
static struct watched_thread *served_thread(struct watch *watch, const struct perf_origin *origin)
{
    struct switch_windows *windows = watch->windows;
    struct watched_thread *thread = map_pointer(&watch->threads, origin->tid);
    if (!thread || thread->probe || thread->in_windows_until < windows->opened_at ||
        !is_within(windows, origin->time))
        return NULL;
    if (thread->switches.scale == 0) { /* what it did before its first record is not known */
        thread->switches.scale = (double)(windows->closed_at - windows->since) /
                                 (double)(windows->closed_at - origin->time);
        vector_push(&windows->served, thread->tid);
    }
    return thread;
}

static void take_record(void *context, const struct perf_event_header *record)
{
    struct watch *watch = context;
    struct watched_thread *thread = NULL;
    struct perf_sample sample;
    struct perf_origin origin;
    if (record->type == PERF_RECORD_SAMPLE) {
        if (!perf_parse_sample(record, STRIDE, &sample))
            return;
        watch->windows->samples += is_within(watch->windows, sample.origin.time);
        if ((thread = served_thread(watch, &sample.origin)))
            switch_log_sample(watch, thread, &sample, STRIDE, STRIDE);
    } else if (record->type == PERF_RECORD_SWITCH) {
        if (perf_parse_origin(record, &origin) && (thread = served_thread(watch, &origin)))
            switch_log_switch(thread, record->misc, origin.time);
    } else { /* records were lost */
        vector_for_each(tid, &watch->windows->served)
            switch_log_gap(
                &((struct watched_thread *)map_pointer(&watch->threads, *tid))->switches);
    }
}

static void read_window(struct watch *watch)
{
    struct switch_windows *windows = watch->windows;
    windows->samples = windows->served.count = 0;
    drain_deliver(windows->drain, take_record, watch);
    vector_for_each(tid, &windows->served) {
        struct watched_thread *thread = map_pointer(&watch->threads, *tid);
        if (thread->switches.out_since && thread->switches.preempted)
            switch_log_account(thread, windows->closed_at);
        switch_log_share_wake_delay(thread);
        switch_log_gap(&thread->switches);
        thread->switches.scale = 0;
    }
}

static void choose_length(const struct watch *watch, struct switch_windows *windows)
{
    uint64_t threads = MIN(MAX(windows->served.count, 1), MOST_THREADS_AIMED_AT);
    double wanted = (double)(4 * threads * windows->interval) /
                    (double)(PERIODS_TO_A_SAMPLE_TIMES_4 * watch->period);
    double growth = MIN(wanted / (double)MAX(windows->samples, 1), 4);
    uint64_t length = (uint64_t)((double)(windows->closed_at - windows->opened_at) * growth);
    windows->length = MIN(MAX(length, SHORTEST_WINDOW), windows->interval);
}

static void close_window(struct watch *watch)
{
    struct switch_windows *windows = watch->windows;
    uint64_t work = clock_read(CLOCK_THREAD_CPUTIME_ID);
    windows->closed_at = clock_now();
    event_set_enable(&windows->events, false);
    work = 2 * (clock_read(CLOCK_THREAD_CPUTIME_ID) - work);
    read_window(watch);
    choose_length(watch, windows);

    /* At a random moment, so that windows cannot lock on to the program's own rhythm. */
    uint64_t pause = windows->interval - windows->length;
    pause = pause / 2 + hash_number(++watch->seed) % (pause + 1);
    /* Toggling spins until other CPUs answer, which a busy hypervisor can delay several times in a
     * row. So only a lasting cost lengthens the rest. */
    uint64_t longest_rest = MAX(windows->rest + windows->rest / 8, windows->interval);
    windows->rest = MIN(work * TOGGLING_TIME_SHARE, longest_rest);
    windows->next_change =
        windows->closed_at + MAX(pause, windows->rest - MIN(windows->rest, windows->length));
    windows->since = windows->closed_at;
    windows->opened_at = 0;
}

void switch_windows_advance(struct watch *watch, uint64_t now)
{
    struct switch_windows *windows = watch->windows;
    if (now < switch_windows_next(watch))
        return;
    if (windows->opened_at) {
        close_window(watch);
        return;
    }
    event_set_enable(&windows->events, true);
    windows->opened_at = clock_now();
    windows->next_change = windows->opened_at + windows->length;
}

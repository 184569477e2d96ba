#include "capture/wall/switch_probe.h"

#include "base/clock.h"
#include "base/memory.h"
#include "capture/perf/open.h"
#include "capture/perf/ring.h"
#include "capture/wall/system_call.h"
#include <sys/ioctl.h>

#define IDLE_LIFETIME (3 * NS_PER_SECOND)

enum {
    MOST_PROBES = 192,
    RING_SIZE = 512 << 10, /* a sample takes 64 KB of it */
    RING_SAMPLES = 8,
    PERIODS_TO_A_SAMPLE = 2, /* what the stride aims at */
    PERIODS_TO_JUDGE = 10,
};

struct switch_probe {
    int descriptor;
    struct perf_ring ring;
    uint64_t stride;              /* one switch in this many is sampled */
    uint64_t judged_at, switches; /* since the stride was last considered */
    uint64_t active_at;

    /* The thread's present or last time off a CPU. */
    uint64_t out_since; /* 0 while it is on one */
    bool preempted;
    struct sample sighting; /* `count` is the switches that it stands for, or 0 if not sampled */
    uint64_t unsampled;     /* switches since the last sample */

    /* The scheduler's runnable time, less the time spent preempted: the delay after wake-ups. */
    int64_t wake_delay;
};

/* The sleeps that ended during one drain. */
struct wakes {
    uint64_t count;
    size_t sampled_count;
    struct sample sampled[RING_SAMPLES + 1];
};

void switch_probe_open(struct watch *watch, struct watched_thread *thread)
{
    if (thread->probe || thread->shuns_probe || watch->probe_count >= MOST_PROBES)
        return;
    struct perf_event_attr attributes;
    perf_attributes_init(&attributes, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    perf_attributes_set_rate(&attributes, 0, 1);
    attributes.disabled = 0;
    attributes.context_switch = 1;
    attributes.exclude_callchain_user = 1;
    struct switch_probe probe = {.descriptor = perf_open(&attributes, (int)thread->tid, -1, 0),
                                 .stride = 1};
    if (probe.descriptor < 0 || probe.descriptor >= watch->descriptor_ceiling ||
        !perf_ring_map(&probe.ring, probe.descriptor, RING_SIZE)) {
        cleanup_close(&probe.descriptor);
        thread->shuns_probe = true;
        return;
    }
    probe.judged_at = probe.active_at = thread->sheet.last_time;
    thread->probe = memory_copy(&probe, sizeof(probe));
    watch->probe_count++;
    if (!watch->record_room)
        watch->record_room = memory_allocate(1, PERF_LARGEST_RECORD);
}

void switch_probe_close(struct watch *watch, struct watched_thread *thread)
{
    AUTO_FREE struct switch_probe *probe = TAKE(thread->probe);
    if (!probe)
        return;
    perf_ring_unmap(&probe->ring);
    close(probe->descriptor);
    watch->probe_count--;
}

void switch_probe_forget_ids(struct switch_probe *probe)
{
    probe->sighting.count = 0;
}

static void take_sample(struct watch *watch, struct watched_thread *thread,
                        const struct perf_event_header *record)
{
    struct switch_probe *probe = thread->probe;
    struct tracked_thread *tracked = tracker_find_thread(watch->tracker, thread->tid);
    struct perf_sample source;
    if (!tracked || !perf_parse_sample(record, probe->stride, &source))
        return;
    /* Outside a system call, the kernel's frames are only those of the interrupt that preempted it.
     */
    string_id system_call = system_call_of_sample(watch->recording, &source);
    if (!system_call && source.arch)
        source.kernel_count = 0;
    struct walked_stack walked = perf_sample_walk(&source, watch->walker, tracked->process);
    /* A neighbouring stack can be whole where this one cannot. */
    if (watch->session->request->deep_stacks &&
        (walked.end == STACK_COPY_ENDED || walked.end == STACK_OTHER_STACK))
        thread->shuns_probe = true;
    probe->sighting = (struct sample){
        .time = source.origin.time,
        .count = thread->shuns_probe ? 0 : MIN(probe->unsampled + 1, probe->stride),
        .stack = walked.stack,
        .system_call = system_call,
        .state = STATE_RUNNABLE,
        .end = walked.end,
    };
    probe->unsampled = 0;
}

/* Accounts for the thread's time off a CPU up to `time`. */
static void account(struct watched_thread *thread, uint64_t time, struct wakes *wakes)
{
    struct switch_probe *probe = thread->probe;
    struct sample sighting = probe->sighting;
    uint64_t duration = time - MIN(time, probe->out_since);
    probe->out_since += duration;
    sighting.time = time;
    if (probe->preempted) {
        probe->wake_delay -= (int64_t)duration;
        sighting.weight = duration * sighting.count;
        ledger_add_sighting(&thread->ledger, &sighting);
        return;
    }
    wakes->count++;
    if (sighting.count && wakes->sampled_count < COUNT_OF(wakes->sampled))
        wakes->sampled[wakes->sampled_count++] = sighting;
}

/* A sample comes just before the record of the same switch out. */
static void take_switch(struct watched_thread *thread, uint16_t flags, uint64_t time,
                        struct wakes *wakes)
{
    struct switch_probe *probe = thread->probe;
    if (flags & PERF_RECORD_MISC_SWITCH_OUT) {
        probe->out_since = time;
        probe->preempted = flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        probe->unsampled += !probe->sighting.count;
        probe->switches++;
        return;
    }
    if (probe->out_since)
        account(thread, time, wakes);
    probe->out_since = probe->sighting.count = 0;
}

static void read_records(struct watch *watch, struct watched_thread *thread, struct wakes *wakes)
{
    struct switch_probe *probe = thread->probe;
    uint64_t position = perf_ring_tail(&probe->ring), head = perf_ring_head(&probe->ring);
    if (position != head)
        probe->active_at = thread->sheet.last_time;
    while (position != head) {
        struct perf_event_header header = perf_ring_header(&probe->ring, position);
        if (header.type == PERF_RECORD_SWITCH)
            take_switch(thread, header.misc, perf_ring_time(&probe->ring, position), wakes);
        else if (header.type == PERF_RECORD_SAMPLE)
            take_sample(watch, thread,
                        perf_ring_copy(&probe->ring, position, probe->stride, watch->record_room));
        else /* records were lost, which makes for fewer sightings and loses no time */
            probe->out_since = probe->sighting.count = 0;
        position += header.size;
    }
    perf_ring_release(&probe->ring, position);
}

/* Which sleep a delay followed is not known, so those that have just ended share it evenly. */
static void share_wake_delay(struct watched_thread *thread, struct wakes *wakes)
{
    struct switch_probe *probe = thread->probe;
    if (!wakes->count || probe->wake_delay <= 0)
        return;
    for (size_t i = 0; i < wakes->sampled_count; i++) {
        struct sample *sighting = &wakes->sampled[i];
        sighting->weight = (uint64_t)probe->wake_delay / wakes->count * sighting->count;
        ledger_add_sighting(&thread->ledger, sighting);
    }
    probe->wake_delay = 0;
}

static void choose_stride(const struct watch *watch, struct switch_probe *probe, uint64_t now)
{
    uint64_t elapsed = now - MIN(now, probe->judged_at);
    bool flooded = probe->switches > probe->stride * RING_SAMPLES;
    if (!elapsed || (elapsed < PERIODS_TO_JUDGE * watch->period && !flooded))
        return;
    uint64_t stride = probe->switches * PERIODS_TO_A_SAMPLE * watch->period / elapsed;
    /* Every switch, while that is no more than one a period. Else a stride that falls in with no
     * short cycle of switches. */
    if (stride <= PERIODS_TO_A_SAMPLE)
        stride = 1;
    while (stride > 1 && (stride % 2 == 0 || stride % 3 == 0))
        stride++;
    if ((stride > 2 * probe->stride || 2 * stride < probe->stride) &&
        !ioctl(probe->descriptor, PERF_EVENT_IOC_PERIOD, &stride))
        probe->stride = stride;
    probe->judged_at = now;
    probe->switches = 0;
}

void switch_probe_drain(struct watch *watch, struct watched_thread *thread, uint64_t queued)
{
    struct switch_probe *probe = thread->probe;
    uint64_t now = thread->sheet.last_time;
    struct wakes wakes;
    wakes.count = wakes.sampled_count = 0;
    probe->wake_delay += (int64_t)queued;
    read_records(watch, thread, &wakes);
    /* A long wait for a CPU counts while it lasts. */
    if (probe->out_since && !thread->sheet.blocked &&
        (probe->preempted || (queued && !wakes.count)))
        account(thread, now, &wakes);
    share_wake_delay(thread, &wakes);
    choose_stride(watch, probe, now);
    if (thread->shuns_probe || (thread->sheet.blocked && now - probe->active_at > IDLE_LIFETIME))
        switch_probe_close(watch, thread);
}

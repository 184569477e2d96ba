#include "capture/wall/switch_probe.h"

#include "base/clock.h"
#include "base/memory.h"
#include "capture/perf/open.h"
#include "capture/perf/ring.h"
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
    thread->switches.scale = 1;
    thread->switches.wake_delay = 0;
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
    switch_log_gap(&thread->switches);
    thread->switches.scale = 0;
    watch->probe_count--;
}

static void read_records(struct watch *watch, struct watched_thread *thread)
{
    struct switch_probe *probe = thread->probe;
    uint64_t position = perf_ring_tail(&probe->ring), head = perf_ring_head(&probe->ring);
    if (position != head)
        probe->active_at = thread->sheet.last_time;
    while (position != head) {
        struct perf_event_header header = perf_ring_header(&probe->ring, position);
        struct perf_sample sample;
        if (header.type == PERF_RECORD_SWITCH) {
            probe->switches += (header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
            switch_log_switch(thread, header.misc, perf_ring_time(&probe->ring, position));
        } else if (header.type == PERF_RECORD_SAMPLE &&
                   perf_parse_sample(
                       perf_ring_copy(&probe->ring, position, probe->stride, watch->record_room),
                       probe->stride, &sample)) {
            switch_log_sample(watch, thread, &sample, 1, probe->stride);
        } else { /* records were lost */
            switch_log_gap(&thread->switches);
        }
        position += header.size;
    }
    perf_ring_release(&probe->ring, position);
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
    struct switch_log *log = &thread->switches;
    log->wake_delay += (int64_t)queued;
    read_records(watch, thread);
    /* A long wait for a CPU counts while it lasts. */
    if (log->out_since && !thread->sheet.blocked && (log->preempted || (queued && !log->wakes)))
        switch_log_account(thread, now);
    switch_log_share_wake_delay(thread);
    choose_stride(watch, probe, now);
    if (thread->shuns_probe || (thread->sheet.blocked && now - probe->active_at > IDLE_LIFETIME))
        switch_probe_close(watch, thread);
}

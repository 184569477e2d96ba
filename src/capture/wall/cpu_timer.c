#include "capture/wall/cpu_timer.h"

#include "base/clock.h"
#include "capture/perf/open.h"
#include <poll.h>
#include <sys/ioctl.h>

#define SHORTEST_DELAY (10 * NS_PER_US)
/* Where the kernel is hidden, a timer that has fired twice must be told from one that was late. */
#define SHORTEST_USER_DELAY (100 * NS_PER_US)
/* Setting the timer takes a while, in which the thread may go to sleep. With a fixed delay, all
 * those samples would fall on one place after its wake-up. */
#define DELAY_SPREAD (100 * NS_PER_US)

/* In an emulator every timer is that late, so the delay grows while they all miss. */
enum {
    MISSES_BY_CHANCE = 2,
    DELAY_GROWTH = 8,
};

int cpu_timer_prepare(void)
{
    struct perf_event_attr attributes;
    perf_attributes_init(&attributes, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    return perf_open(&attributes, 0, -1, 0);
}

bool cpu_timer_set(struct cpu_timer *timer, uint32_t tid, bool sees_kernel, uint64_t longest,
                   uint64_t random)
{
    struct perf_event_attr attributes;
    uint64_t delay = (sees_kernel ? SHORTEST_DELAY : SHORTEST_USER_DELAY) + random % DELAY_SPREAD;
    if (timer->misses >= MISSES_BY_CHANCE)
        delay += MIN(timer->missed_by * DELAY_GROWTH, longest);
    perf_attributes_init(&attributes, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    perf_attributes_set_rate(&attributes, 0, delay);
    attributes.wakeup_events = 1;
    attributes.exclude_kernel = attributes.exclude_hv = !sees_kernel;
    *timer = (struct cpu_timer){perf_open(&attributes, (int)tid, -1, 0), .delay = delay,
                                .sees_kernel = sees_kernel, .misses = timer->misses,
                                .missed_by = timer->missed_by};
    if (timer->descriptor >= 0 &&
        perf_ring_map(&timer->ring, timer->descriptor, PERF_LARGEST_RECORD))
        ioctl(timer->descriptor, PERF_EVENT_IOC_REFRESH, 1); /* enables it for one sample */
    else
        cleanup_close(&timer->descriptor);
    return cpu_timer_is_set(timer);
}

void cpu_timer_cancel(struct cpu_timer *timer)
{
    if (!cpu_timer_is_set(timer))
        return;
    perf_ring_unmap(&timer->ring);
    close(timer->descriptor);
}

bool cpu_timer_has_hung_up(const struct cpu_timer *timer)
{
    return poll(&(struct pollfd){timer->descriptor}, 1, 0) > 0 && !cpu_timer_has_fired(timer);
}

bool cpu_timer_read(struct cpu_timer *timer, void *room, struct perf_sample *sample)
{
    uint64_t elapsed = 0;
    if (perf_ring_header(&timer->ring, 0).type != PERF_RECORD_SAMPLE)
        return false;
    /* A timer that may not sample the kernel goes on until it finds the thread outside it. */
    if (!timer->sees_kernel &&
        (read(timer->descriptor, &elapsed, sizeof(elapsed)) < 0 || elapsed >= 2 * timer->delay)) {
        timer->misses++;
        timer->missed_by = elapsed - MIN(elapsed, timer->delay);
        return false;
    }
    if (elapsed < timer->delay + SHORTEST_USER_DELAY)
        timer->misses = 0;
    return perf_parse_sample(perf_ring_copy(&timer->ring, 0, timer->delay, room), timer->delay,
                             sample);
}

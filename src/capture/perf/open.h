/* Opening one perf event whose samples capture/perf/record.h can read, and saying why not. */
#pragma once

#include "base/error.h"
#include <linux/perf_event.h>

/* The most that the kernel copies of a stack. It takes less if the record would not fit 64 KB. */
enum {
    PERF_LARGEST_STACK_COPY = 65528
};

/* A disabled event that samples registers, the stack and the kernel's call chain on the recording's
 * clock. It has no period yet, and reports no mappings or threads. */
void perf_attributes_init(struct perf_event_attr *attributes, uint32_t type, uint64_t config);
/* One of the two is 0. */
void perf_attributes_set_rate(struct perf_event_attr *attributes, uint64_t frequency,
                              uint64_t period);

static inline uint64_t perf_fixed_period(const struct perf_event_attr *attributes)
{
    return attributes->freq ? 0 : attributes->sample_period;
}

/* perf_event_open(), close-on-exec. -1, with errno set, on failure. */
int perf_open(const struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags);

/* A number in /proc/sys/kernel, such as "perf_event_paranoid". */
int64_t perf_setting(const char *name, int64_t fallback);

/* NULL if this user may use perf_event at all; else the cause, with its remedy. */
MUST_CHECK struct error *perf_check_allowed(void);

/* Whether an error is one of perf_check_allowed()'s, so that sampling in some other way is worth a
 * try. */
bool perf_is_denied(const struct error *error);

/* Whether such an event can be opened: on footfall itself, or with a `pid` of -1 on a whole CPU. */
bool perf_can_open(uint32_t type, uint64_t config, bool with_kernel, int pid);

static inline bool perf_can_sample_machine(void)
{
    return perf_can_open(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, false, -1);
}

/* The remedy for what needs kernel.perf_event_paranoid at `level` or below. The caller frees it. */
char *perf_privilege_remedy(int level);

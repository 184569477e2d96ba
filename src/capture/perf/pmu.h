/*
 * A hybrid CPU has a PMU for each kind of core, such as Intel's cpu_core and cpu_atom. Each counts
 * only on the CPUs that it lists in sysfs.
 */
#pragma once

#include "base/common.h"
#include <linux/perf_event.h>

/* False if the event belongs to a PMU that does not list this CPU. */
bool pmu_counts_on(const struct perf_event_attr *attributes, uint32_t cpu);

/* For an event of such a PMU, a note on where it counts; else NULL. The caller frees it. */
char *pmu_describe_limit(const struct perf_event_attr *attributes, const char *event);

/* Makes a generic event, such as `cycles`, one of the PMU that lists this CPU. */
void pmu_bind_generic(struct perf_event_attr *attributes, uint32_t cpu);

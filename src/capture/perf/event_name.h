/* Events by the names that perf gives them. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include <linux/perf_event.h>

/* Sets the type, the configuration, and whatever modifiers such as ":u" ask for. It takes the
 * generic hardware, cache and software names, rNNN, SUBSYSTEM:TRACEPOINT, PMU/TERMS/, and, if
 * libpfm4 is installed, the names of this CPU's own events. */
MUST_CHECK struct error *perf_event_from_name(const char *name, struct perf_event_attr *attributes);

enum {
    PERF_EVENT_LIMIT = 16
};

/* Appends each name of comma-separated lists once. The commas of PMU/a,b/ separate nothing. */
MUST_CHECK struct error *perf_event_names_split(const string_vector *lists, string_vector *names);
void perf_event_names_deinit(string_vector *names);

static inline bool perf_event_is_clock(const struct perf_event_attr *attributes)
{
    return attributes->type == PERF_TYPE_SOFTWARE && attributes->config <= PERF_COUNT_SW_TASK_CLOCK;
}

static inline bool perf_event_is_cycles(const struct perf_event_attr *attributes)
{
    return attributes->type == PERF_TYPE_HARDWARE && attributes->config == PERF_COUNT_HW_CPU_CYCLES;
}

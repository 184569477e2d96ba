/* Which event a set samples: as much of what was asked for as this kernel has and this user may
 * have. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include <linux/perf_event.h>

struct event_options {
    const char *name; /* NULL for cycles, else cpu-clock */
    uint64_t frequency, period;
    bool branch_store; /* samples are Intel BTS branches: PERF_SAMPLE_ADDR, and no stack */
    bool switches;     /* context switches are reported too */
    bool prompt;
    const string_vector *others; /* more events to sample into the same rings, or NULL */
};

struct chosen_event {
    struct perf_event_attr attributes; /* as the kernel accepted them */
    const char *name;
    uint64_t frequency; /* or 0 */
    bool kernel_denied;
};

typedef VECTOR(struct chosen_event) chosen_event_vector;

/* Only the first event reports mappings, threads and switches. */
MUST_CHECK struct error *event_choose(const u32_vector *cpus, const struct event_options *asked,
                                      struct chosen_event *first, chosen_event_vector *others);

/* Why an event could not be opened, from an errno value. */
ERROR_RESULT struct error *event_explain_open(const char *name, size_t cpu_count, int number);

/* `what` needs kernel.perf_event_paranoid at `level` or below. */
ERROR_RESULT struct error *event_explain_privilege(const char *what, int level);

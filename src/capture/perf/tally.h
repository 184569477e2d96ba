/* What a run's samples left out, for the counters and notes that tell the user. */
#pragma once

#include "capture/perf/event_set.h"

/* Of every thread, also of those that --threads leaves out. */
struct perf_tally {
    uint64_t samples;
    uint64_t cut_in_generated_code;
};

/* A walk found no rule for a frame of this module. */
void perf_tally_cut(struct perf_tally *tally, const struct recording *recording, module_id module);

/* At the end. `running_ns` is how long the target was on a CPU. */
void perf_tally_report(const struct perf_tally *tally, const struct event_set *events,
                       uint64_t running_ns, struct recording *recording);

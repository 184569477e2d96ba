/* What one recording saw run, in all of its modules: from a trace, or from samples of branch
 * records (LBR). */
#pragma once

#include "analysis/subject.h"
#include "analysis/trace/trace_counts.h"

struct run_counts {
    const struct subject *subject;
    bool is_sampled;
    struct trace_counts trace; /* of samples: the blocks' runs, and every kind of branch as edges */
    struct map straight_runs; /* of samples: a branch's target and the next one's source -> count */
};

/* `counts` is to be deinitialised even after an error. */
MUST_CHECK struct error *run_counts_collect(const struct subject *subject,
                                            struct run_counts *counts);
void run_counts_deinit(struct run_counts *counts);

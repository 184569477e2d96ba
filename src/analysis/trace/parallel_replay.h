/* Shares a trace's chunks out among the CPUs. Chunks decode alone, so any order will do. */
#pragma once

#include "analysis/trace/choice.h"
#include "base/progress.h"

enum {
    REPLAY_WORKER_LIMIT = 4
}; /* each has sums of its own, so more would cost memory for little time */

/* Plays the chunk that `decoder` has loaded. `worker` is below REPLAY_WORKER_LIMIT. */
typedef void chunk_job(void *context, unsigned worker, struct decoder *decoder,
                       const struct listed_chunk *chunk);

/* Gives each chosen chunk to `job`, and returns when all are done. */
MUST_CHECK struct error *parallel_replay_run(const struct recording *recording,
                                             const struct trace_choice *choice,
                                             struct progress *progress, chunk_job *job,
                                             void *context);

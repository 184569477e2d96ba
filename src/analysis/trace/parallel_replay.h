/*
 * Shares a trace's chunks out among the CPUs. Chunks decode alone, so any order will do. Where the
 * file has the totals of some chunks, those are read instead.
 */
#pragma once

#include "analysis/trace/choice.h"
#include "base/progress.h"
#include "recording/trace/totals.h"

enum {
    REPLAY_WORKER_LIMIT =
        4 /* each has sums of its own, so more would cost memory for little time */
};

/* `worker` is below REPLAY_WORKER_LIMIT. */
struct replay_jobs {
    /* Plays the chunk that `decoder` has loaded. */
    void (*play)(void *context, unsigned worker, struct decoder *decoder,
                 const struct listed_chunk *chunk);
    /* Adds the totals of some chunks, all of which are chosen. NULL has every chunk played. */
    void (*add_totals)(void *context, unsigned worker, struct totals_reader *reader,
                       const struct listed_chunk *last);
    void *context;
    uint64_t slice_size; /* ns, if the jobs keep slices of time apart */
};

/* Gives each chosen chunk to a job, and returns when all are done. */
MUST_CHECK struct error *parallel_replay_run(const struct recording *recording,
                                             const struct trace_choice *choice,
                                             struct progress *progress,
                                             const struct replay_jobs *jobs);

/* Shares a trace's chunks out among the CPUs. Chunks decode alone, so any order will do. */
#pragma once

#include "analysis/trace/choice.h"
#include "base/progress.h"

enum {
    CREW_LIMIT = 4
}; /* each has sums of its own, so more would cost memory for little time */

/* Plays the chunk that `decoder` has loaded. `member` is below CREW_LIMIT. */
typedef void crew_job(void *context, unsigned member, struct decoder *decoder,
                      const struct listed_chunk *chunk);

/* Gives each chosen chunk to `job`, and returns when all are done. */
MUST_CHECK struct error *crew_run(const struct recording *recording,
                                  const struct trace_choice *choice, struct progress *progress,
                                  crew_job *job, void *context);

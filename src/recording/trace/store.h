/* Puts what the workers make at the end of the file, in a snapshot, or in memory. */
#pragma once

#include "recording/trace/worker_pool.h"

struct store {
    struct recording *recording;
    struct trace_sink_options options;
    packed_chunk_vector chunks;      /* not written yet; with --last, the ones that are kept */
    uint64_t instructions, branches; /* of all chunks so far */
    tally_vector tallies;            /* the latest list */
};

void store_deinit(struct store *store);

/* Whether the file is replaced each time rather than appended to. */
static inline bool store_takes_snapshots(const struct store *store)
{
    return store->options.counts || store->options.last;
}

/* Takes the chunks, links and tallies out of `results`. */
void store_accept(struct store *store, struct worker_results *results);

/* Sets the counters. When the recording `is_complete` it also sets recording->totals.self, for
 * which even a path needs its tallies listed. */
void store_sum_up(struct store *store, bool is_complete);

MUST_CHECK struct error *store_write(struct store *store);

/*
 * How often each block and edge of a trace ran, from a whole path or from --counts. Blocks may
 * overlap, and the same code may be in several: sum by module and address.
 */
#pragma once

#include "analysis/filter.h"
#include "base/progress.h"

struct block_count {
    uint64_t runs;  /* of each of its instructions */
    uint64_t taken; /* of those, how often its last instruction branched */
};

/* Taken calls and jumps, direct or not, from the last instruction of one block to the start of
 * another. Returns are left out. Without `from`: a thread or a handler began at `to`. */
struct trace_edge {
    block_id from, to;
    uint64_t count;
    /* With `inclusive`, where it enters a function: instructions from then to its return,
     * leaving out the calls that were made while that function was already running. */
    uint64_t inclusive;
};

struct trace_counts {
    VECTOR(struct block_count) blocks; /* by block_id, one for each row of the table */
    VECTOR(struct trace_edge) edges;   /* by `from`, then `to` */
    uint64_t instructions, branches;
    bool has_inclusive;
};

struct trace_counts_options {
    const struct filter *filter; /* or NULL */
    thread_id thread;            /* or none for all */
    bool inclusive;              /* slower; a --counts recording cannot tell */
    struct progress *progress;
};

MUST_CHECK struct error *trace_counts_collect(struct recording *recording,
                                              const struct trace_counts_options *options,
                                              struct trace_counts *counts);
void trace_counts_deinit(struct trace_counts *counts);

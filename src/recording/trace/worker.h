/*
 * The thread that processes logs. The sink fills a batch of work items, hands it over, and later
 * collects what came of them. The worker never sees the recording.
 */
#pragma once

#include "recording/trace/work_item.h"

struct worker_results {
    packed_chunk_vector chunks;
    VECTOR(struct trace_link) links;
    tally_vector tallies;    /* the latest list */
    uint64_t pooled_threads; /* in that list */
    uint64_t flushes;        /* how many WORK_FLUSH these results include */
    bool triggered;
    struct error *error;
};

void worker_results_deinit(struct worker_results *results);

struct worker;

struct worker *worker_create(const struct trace_sink_options *options);
void worker_destroy(struct worker *worker);

/* Queues an item, and gives the place for its payload, to be filled before the next call. */
void *worker_queue(struct worker *worker, const struct work_item *item);

/* Starts the worker on the work items so far. With `wait`, returns once it has carried them out. */
void worker_hand_over(struct worker *worker, bool wait);

/* Moves what is ready into `results`, which is empty. */
void worker_collect(struct worker *worker, struct worker_results *results);

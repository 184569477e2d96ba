/*
 * The thread that digests logs. The sink fills a batch of orders, hands it over, and later collects
 * what came of them. The worker never sees the recording.
 */
#pragma once

#include "recording/trace/log_processor.h"

enum order_kind {
    ORDER_SHAPES, /* the payload is new rows of the plan */
    ORDER_LEGS,
    ORDER_ROUTES,
    ORDER_FORKS, /* from `id` on */
    ORDER_BEGIN, /* of thread `id` */
    ORDER_END,   /* `id` is its heir: see digest_end_thread() */
    ORDER_SEED,  /* the payload is frames, outermost first; `id` tells whether they are all */
    ORDER_INHERIT,
    ORDER_LOG,
    ORDER_CUT, /* route `id` leads to `fork`; the payload is stack pointers */
    ORDER_ENTER,
    ORDER_FLUSH, /* closes chunks; with `id`, also lists the tallies */
};

struct order {
    enum order_kind kind;
    uint32_t id;
    fork_id fork;
    size_t payload_size;
    struct digest_thread *thread;
    uint64_t time;
    union {
        struct tick_scale scale;
        struct trace_arrival arrival;
        struct digest_thread *parent;
    };
};

struct worker_results {
    packed_chunk_vector chunks;
    VECTOR(struct trace_link) links;
    tally_vector tallies;    /* the latest list */
    uint64_t pooled_threads; /* in that list */
    uint64_t flushes;        /* how many ORDER_FLUSH these results include */
    struct error *error;
};

void worker_results_deinit(struct worker_results *results);

struct worker;

struct worker *worker_create(const struct trace_sink_options *options);
void worker_destroy(struct worker *worker);

/* Queues an order, and gives the place for its payload, to be filled before the next call. */
void *worker_order(struct worker *worker, const struct order *order);

/* Starts the worker on the orders so far. With `wait`, returns once it has carried them out. */
void worker_hand_over(struct worker *worker, bool wait);

/* Moves what is ready into `results`, which is empty. */
void worker_collect(struct worker *worker, struct worker_results *results);

/*
 * Sums a trace up under its call stacks, a route at a time. When a route is first met it is worked
 * into a few items, each of which says "so many instructions for this, then call or return". Two
 * kinds of sums are built on that: a tree of stacks, and flat totals, which need no memory for each
 * stack. They supply the inner loop, and this does all that is rare.
 */
#pragma once

#include "analysis/trace/classifier.h"
#include "analysis/trace/parallel_replay.h"
#include "analysis/trace/stacks.h"

enum {
    ITEM_RETURNS = 1 /* no call has this frame */
};

struct item {
    uint32_t value; /* what it counts for: see `values_of` */
    uint32_t self, total;
    uint16_t calls;
    bool is_last;
    uint32_t transfer; /* 0, ITEM_RETURNS, or the frame of a call */
    uint32_t caller;   /* of a call: see `caller_of` */
    union {
        struct {
            uint32_t cached_parent, cached_node;
        };              /* the tree's */
        bool is_nested; /* the flat sums' */
    };
};

/* How the thread came to a block: in one of these ways, or by a jump from that function_id. */
enum {
    ARRIVAL_NONE = 0
};
#define ARRIVAL_CALL UINT32_MAX
#define ARRIVAL_ENTRY (UINT32_MAX - 1) /* like a jump from no function */

static inline bool arrival_enters(uint32_t arrival, function_id begins)
{
    return (arrival == ARRIVAL_CALL) |
           ((arrival != ARRIVAL_NONE) & (begins != 0) & (arrival != begins));
}

struct route_cost {
    uint32_t
        first_item; /* 0 until it is worked out. That item is of its first outermost function. */
    function_id begins;
    uint32_t departure;     /* the arrival of whatever follows */
    uint32_t first_segment; /* the flat sums' */
};

struct accumulator;

struct accumulator_methods {
    /* Whether a call that returns within its route may go on no stack: the items under it then add
     * to the `total` of its values. */
    bool folds_calls;
    /* These two are called with the classifier's lock held. The first appends what a location
     * counts for, outermost first, and the second gives what push() and an item's `caller` get. */
    void (*values_of)(struct accumulator *accumulator, location_id location, u32_vector *values);
    uint32_t (*caller_of)(struct accumulator *accumulator, location_id location);

    /* Counts whole routes, and follows their calls and returns on both stacks. */
    void (*run)(struct accumulator *accumulator, const route_id *routes, size_t count);
    /* Counts one item, without its transfer. */
    void (*add)(struct accumulator *accumulator, struct item *item, uint64_t times,
                uint64_t more_calls);
    /* Its own stack, of `depth` callers. */
    void (*push)(struct accumulator *accumulator, uint32_t caller);
    void (*pop)(struct accumulator *accumulator);
    /* While that is empty: `thread`, `slice` or `stacks.cut` may have changed. */
    void (*begin)(struct accumulator *accumulator);
    /* All items and costs are about to go. It may be NULL. */
    void (*forget)(struct accumulator *accumulator);
};

/* What all the accumulators of one sum share. */
struct accumulation {
    struct classifier classifier;
    struct trace_choice choice;
    uint64_t slice_size; /* ns, or 0 */
    const struct accumulator_methods *methods;
    struct accumulator *accumulators[REPLAY_WORKER_LIMIT];
};

struct accumulator {
    struct accumulation *accumulation;
    struct route_cost *route_costs; /* by route_id */
    VECTOR(struct item) items;
    struct stacks stacks;
    uint32_t depth, arrival;
    thread_id thread;
    uint32_t slice;
    uint64_t instruction;     /* of the thread; counted only for --call */
    u32_vector route_lengths; /* likewise; 0 until it is known */

    struct map lone_blocks, callers; /* block -> first item; frame -> caller */
    u32_vector values;
    size_t folded; /* the first few values are those of folded calls */
};

void accumulator_init(struct accumulator *accumulator, struct accumulation *accumulation);
void accumulator_deinit(struct accumulator *accumulator);

void accumulator_prepare_route(struct accumulator *accumulator, route_id route);

static inline const struct route_cost *accumulator_route_cost(struct accumulator *accumulator,
                                                              route_id route)
{
    if (UNLIKELY(!accumulator->route_costs[route].first_item))
        accumulator_prepare_route(accumulator, route);
    return &accumulator->route_costs[route];
}

/* Plays the chosen part of the trace, or adds up its tallies if it has no path. */
MUST_CHECK struct error *accumulation_run(struct accumulation *accumulation,
                                          struct progress *progress);

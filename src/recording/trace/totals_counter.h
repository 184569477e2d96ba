/*
 * Counts one thread's routes by stack as they are encoded, and writes the body of a chunk of
 * totals. It is told all that the encoder is told.
 *
 * It is an automaton. A state is a stack and the way in which the thread has arrived, and a
 * transition is a route, with its count and the state that it leads to. So a route that has run in
 * this state before costs one lookup, whatever it does to the stack. A transition's place in the
 * table follows from a hash that the shadow stack knows, so no lookup waits for the one before.
 */
#pragma once

#include "recording/trace/route_table.h"
#include "recording/trace/totals.h"

/* What its work costs, in the time that encoding one route takes. */
enum {
    COST_OF_FRAME = 2, /* of a stack that is looked up from its root */
    COST_OF_TOTAL = 64,
    COST_OF_TRANSITION = 128,
};

struct stack_node {
    uint32_t parent, frame;
    uint32_t depth; /* nodes 0 and 1 are the roots of whole and of cut stacks, at depth 0 */
    uint32_t hash;  /* as in struct live_frame */
    bool cut;
};

struct totals_state {
    uint32_t node, from;
};

struct transition {
    uint64_t key; /* a state and a totals_step(); 0 in a free slot, since there is no route 0 */
    uint32_t next, count;
};

struct transition_table {
    struct transition *slots;
    unsigned shift; /* 32 less the bits of a position */
};

/* `site` is that of the call or jump that led to the step, or 0. */
static inline uint32_t transition_hash(uint32_t stack_hash, uint32_t site, uint32_t step)
{
    return (uint32_t)(map_key(stack_hash + site, step) * 0x9e3779b97f4a7c15U >> 32);
}

struct totals_counter {
    const struct route_table *table;
    uint32_t state;
    struct transition_table transitions;
    size_t transition_count;
    VECTOR(struct totals_state) states;
    VECTOR(struct stack_node) nodes;
    struct map state_ids, children;

    block_id stop; /* that nothing has followed yet, or none */
    uint32_t state_at_stop;
    uint64_t origin, time, slice_end; /* `time` is one within the slice that is being counted */
    struct buffer body;
    size_t written; /* totals in the body */
    uint64_t cost;  /* its owner takes this away */
};

struct totals_counter *totals_counter_create(const struct route_table *table, uint64_t origin);
void totals_counter_destroy(struct totals_counter *counter);

static inline uint32_t totals_step(enum totals_code code, uint32_t id)
{
    return id << 2 | code;
}

/* Routes that ran one after another, and did nothing unusual to the stack. */
struct hashed_route {
    route_id route;
    uint32_t hash; /* its transition_hash(); a wrong one costs only time */
};

void totals_counter_routes(struct totals_counter *counter, const struct hashed_route *routes,
                           size_t count);
/* For the hash of the next route. */
uint32_t totals_counter_site(const struct totals_counter *counter);

void totals_counter_begin_chunk(struct totals_counter *counter, const struct context *context);
/* Before a route that follows any other event. `entry` may be ENTRY_NONE. */
void totals_counter_prepare(struct totals_counter *counter, uint64_t time, enum trace_entry entry);
/* `edit`, unless it is NULL, replaces the leg's own effect. `context` is the one after it. */
void totals_counter_leg(struct totals_counter *counter, struct trace_leg leg,
                        const struct stack_edit *edit, const struct context *context);
void totals_counter_edit(struct totals_counter *counter, struct stack_edit edit,
                         const struct context *context);
void totals_counter_stop(struct totals_counter *counter, block_id block);

/* Between two trace chunks: packs all since the last call, and begins again from zero. */
void totals_counter_pack(struct totals_counter *counter, const struct totals_head *head,
                         struct chunk_packer *packer, struct buffer *packed);

/* The basic blocks of one function's machine code, and how often control passed between them. */
#pragma once

#include "analysis/source/heat.h"
#include "binary/source/code_map.h"

#define NO_BLOCK UINT32_MAX

enum {
    FALLING_THROUGH,
    JUMPING,
    SIDE_COUNT
};

/* All its instructions ran equally often: a call that did not always return ends it too. */
struct graph_block {
    uint64_t start, end, count;
    const struct map_transfer *last; /* its jump or return, or NULL */
    uint32_t next[SIDE_COUNT];       /* or NO_BLOCK */
    uint64_t passes[SIDE_COUNT];
    uint32_t predecessors;
    uint64_t arrivals; /* by those edges; the rest came by a call, a jump table or an exception */
};

struct flow_graph {
    VECTOR(struct graph_block) blocks; /* by address */
};

/* `rows` are those of one outermost copy. The heat is the binary's, as module 0. */
void flow_graph_build(const struct code_map *map, const struct map_row *rows, size_t row_count,
                      const struct heat *heat, struct flow_graph *graph);
void flow_graph_deinit(struct flow_graph *graph);

/* The block that holds an address, or NO_BLOCK. */
uint32_t flow_graph_find(const struct flow_graph *graph, uint64_t address);

static inline bool flow_block_ends_in(const struct graph_block *block, enum map_transfer_kind kind)
{
    return block->last && block->last->kind == kind;
}

static inline bool flow_block_is_join(const struct graph_block *block)
{
    return block->predecessors + (block->count > block->arrivals) > 1;
}

/* How often the call that ends it never came back: it exited, crashed or threw. */
static inline uint64_t flow_block_losses(const struct graph_block *block)
{
    return block->last ? 0 : block->count - block->passes[FALLING_THROUGH];
}

/* The index of the map's first transfer at or after an address. */
size_t transfers_from(const struct code_map *map, uint64_t address);

/* One function's machine code, with all that was inlined into it: which lines each block holds. */
#pragma once

#include "analysis/coverage/flow_graph.h"
#include "analysis/coverage/tally.h"

/* A binary's map, with what ran in it. */
struct mapped_binary {
    struct code_map map;
    struct heat heat;        /* of every recording, as module 0 */
    tally_file_vector files; /* by the map's reference, so the first is NULL */
};

enum piece_kind {
    PIECE_CALLEE, /* code of a call that was inlined on the line */
    PIECE_CODE,
    PIECE_MARK, /* where a statement begins, without code of its own there */
};

/* A line's share of a block, in one copy of a function. */
struct piece {
    uint64_t copy; /* its reference in the map */
    uint32_t block, line;
    struct tally_file *file;             /* NULL if it is not in the map */
    const struct outline_line *outlined; /* or NULL */
    enum piece_kind kind;
    bool is_statement;
    bool is_marked; /* a statement of its line begins in the block: the code was not moved */
    bool ends_block;
    bool on_edge; /* a mark where paths join: it may belong to the end of the block before */
};

struct pieces {
    const struct piece *items;
    size_t count;
};

struct routine {
    const struct mapped_binary *binary;
    uint32_t first_copy, end_copy; /* references */
    struct flow_graph graph;
    VECTOR(struct piece) pieces; /* by copy, then address */
    struct map callees;          /* name hashes of all that it calls or has inlined */
    struct map marked;   /* line_key() of the lines on which a statement begins, in any copy */
    struct map indirect; /* and of those that call through a pointer */
};

static inline uint64_t line_key(const struct tally_file *file, uint32_t line)
{
    return hash_pair((uintptr_t)file, line);
}

/* Reads the routine whose rows begin at `*row`, and moves that past them. */
void routine_read(const struct mapped_binary *binary, size_t *row, struct routine *routine);
void routine_deinit(struct routine *routine);

struct pieces routine_pieces(const struct routine *routine, uint32_t copy);

static inline const struct map_copy *routine_copy(const struct routine *routine, uint32_t copy)
{
    return &routine->binary->map.copies.items[copy - 1];
}

static inline const struct graph_block *piece_block(const struct routine *routine,
                                                    const struct piece *piece)
{
    return &routine->graph.blocks.items[piece->block];
}

/* False for a line of only brackets: optimisers file other lines' code under those. */
static inline bool piece_has_text(const struct piece *piece)
{
    return piece->outlined && (piece->outlined->flags & LINE_HAS_CODE);
}

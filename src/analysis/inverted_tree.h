/*
 * An inverted call tree that grows only where someone looks. A whole one has a node for nearly
 * every frame of every stack, and would take seconds to build for a large profile.
 */
#pragma once

#include "analysis/call_tree.h"

/* A stack on its way from leaf to root, as nodes of the plain tree. */
struct stack_cursor {
    uint32_t leaf, next;
};

struct cursor_range {
    uint32_t first, count;
};

struct inverted_tree {
    struct call_tree tree; /* a node's `first_child` is 0 until it has been grown */
    const struct call_tree *plain;
    VECTOR(struct stack_cursor) cursors;
    VECTOR(struct cursor_range) waiting; /* by node: those that go on from it; none once grown */
    u32_vector children;                 /* by function, and all 0 between calls */
};

/* `plain` must outlive the result, which has the same groups. They and the root are grown. A node's
 * `calls` are those of the leaf by way of it. */
void inverted_tree_init(struct inverted_tree *inverted, const struct call_tree *plain);
void inverted_tree_deinit(struct inverted_tree *inverted);

/* Adds a node's children unless it has them, which may move the tree's nodes. */
void inverted_tree_grow(struct inverted_tree *inverted, uint32_t node);

/* Grows the heaviest stack that holds a wanted function, as far as that function. Not for a tree
 * with groups. */
void inverted_tree_reach(struct inverted_tree *inverted, const bool *wanted);

/* Replaces a tree by its inversion, in which each node with `percent` of its group is grown. */
void call_tree_invert(struct call_tree *tree, double percent);

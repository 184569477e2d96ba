/* A profile as a tree of functions. Trees can be thousands deep, so walk them without recursion. */
#pragma once

#include "analysis/profile.h"

enum call_tree_grouping {
    GROUP_NONE,        /* the root's children are functions */
    GROUP_THREAD,      /* the root has a child for each thread */
    GROUP_THREAD_NAME, /* ... for each name that threads have */
    GROUP_THREAD_POOL, /* ... for each name, numbers at its end aside: worker-1, worker-2 */
};

struct call_tree_options {
    enum call_tree_grouping grouping;
    bool by_name; /* functions of one name are one, whatever their module */
};

struct call_node {
    uint32_t parent, first_child, next_sibling; /* nodes; 0, the root, also means none */
    function_id function; /* canonical; none for the root and for a group of threads */
    uint64_t total, self; /* in recording_unit(); inverted, only the first level has `self` */
    uint64_t calls;
    uint32_t depth; /* the root's is 0 */
    bool inlined;   /* wherever it was seen here */
};

/* The threads behind a child of the root. */
struct call_group {
    uint32_t node;
    thread_id first_thread;
    uint32_t thread_count;
    string_id name;
};

struct call_tree {
    struct recording *recording;
    /* A parent comes before its children. Siblings are linked by total, then name. */
    VECTOR(struct call_node) nodes;
    VECTOR(struct call_group) groups; /* their nodes are 1, 2, ... in this order */
};

void call_tree_build(const struct profile *profile, struct call_tree_options options,
                     struct call_tree *tree);
void call_tree_deinit(struct call_tree *tree);

/* Sorts these children of a node, and links them in that order. */
void call_tree_link_children(struct call_tree *tree, uint32_t parent, u32_vector *children);

/* The function's full label, the group's name, or "all" for the root. */
const char *call_tree_name(const struct call_tree *tree, uint32_t node);

/* The node after `node` in a depth-first walk, passing over its children unless `descend`; 0 at the
 * end. */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, bool descend);

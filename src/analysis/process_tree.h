/*
 * The processes of a recording as a tree. A recording has a row for each program that a process
 * ran, and here they are one again.
 */
#pragma once

#include "analysis/subject.h"

/* Node 0 is above the processes whose parents were not recorded. */
struct process_node {
    process_id first, last; /* its rows: as it was born, and after its last exec */
    uint32_t parent, first_child, next_sibling;
    uint32_t depth;
    bool has_ended;
    uint64_t start, duration; /* of the part of its life that was recorded */
    uint64_t total;           /* in recording_unit() */
    uint64_t tree_total;      /* with its descendants */
};

struct process_tree {
    VECTOR(struct process_node) nodes;
    /* The nodes, each before its children, the oldest child first. Under a filter, only those
     * in or below which it chose something. */
    u32_vector order;
    uint64_t count; /* of everything chosen */
};

/* `tree` is to be deinitialised even after an error. */
MUST_CHECK struct error *process_tree_compute(const struct subject *subject,
                                              struct process_tree *tree);
void process_tree_deinit(struct process_tree *tree);

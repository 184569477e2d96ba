/*
 * CPU samples as the Chrome family has them: a tree of frames with ids, and a list of the nodes
 * that were innermost, each with its time. A sample weighs the time until the next.
 */
#pragma once

#include "formats/json_file.h"

struct frame_node {
    location_id location; /* none for V8's root, which is no frame */
    bool has_parent, is_known, is_visited;
    uint64_t parent;           /* its key */
    struct import_stack stack; /* if is_known */
};

/* All zeroes is empty. Keys are those of json_file_key(). */
struct frame_tree {
    VECTOR(struct frame_node) nodes;
    struct map indexes; /* by key, plus one */
};

void frame_tree_deinit(struct frame_tree *tree);

/* Finds or adds a node. Its address lasts until the next call. */
struct frame_node *frame_tree_at(struct frame_tree *tree, uint64_t key);

/* False, with an empty stack, if the node or one of its callers is missing, or they form a loop. */
bool frame_tree_stack(struct frame_tree *tree, struct recording *recording, uint64_t key,
                      struct import_stack *stack);

struct timed_sample {
    uint64_t time, node;
};

typedef VECTOR(struct timed_sample) timed_sample_vector;

/* Adds one thread's samples to event 0. They count their time if the recording counts in units. */
MUST_CHECK struct error *timed_samples_import(timed_sample_vector *samples, struct frame_tree *tree,
                                              struct recording *recording, thread_id thread);

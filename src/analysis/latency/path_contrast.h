/* The stacks of slow calls beside those of typical ones, as one tree below the timed function. */
#pragma once

#include "analysis/call_selection.h"
#include "analysis/subject.h"

enum call_group_side {
    SIDE_SLOW,
    SIDE_TYPICAL,
    SIDE_COUNT
};

struct contrast_node {
    uint32_t parent;
    function_id function;
    double self[SIDE_COUNT], total[SIDE_COUNT], calls[SIDE_COUNT]; /* for each timed call */
};

/* Set the function, and zero the rest. */
struct path_contrast {
    function_id function;
    VECTOR(struct contrast_node)
    nodes;               /* the first is the function; a parent precedes its children */
    struct map children; /* parent and function -> node */
    struct map callers;  /* hashes of the stacks that the function was called from */
};

void path_contrast_deinit(struct path_contrast *contrast);

MUST_CHECK struct error *path_contrast_add(struct path_contrast *contrast,
                                           const struct subject *subject,
                                           const struct call_selection *calls,
                                           enum call_group_side side);

/* The node in which one instruction of those calls ran. */
MUST_CHECK struct error *path_contrast_locate(struct path_contrast *contrast,
                                              const struct subject *subject,
                                              struct path_range instruction, uint32_t *node);

/* The call tree of `tree`. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/subject.h"
#include "view/text/output.h"

struct tree_layout {
    bool inverted;
    double threshold; /* percent of its thread, below which a node is left out */
    bool has_calls;
};

/* The tree has groups. */
void tree_print(const struct output *output, const struct subject *subject,
                const struct call_tree *tree, const struct tree_layout *layout);

/* The call tree of `tree`. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/subject.h"
#include "view/text/output.h"

struct tree_layout {
    struct call_tree_options options; /* its grouping is not GROUP_NONE */
    double threshold;                 /* percent of its thread, below which a node is left out */
    bool has_calls;
};

void tree_print(const struct output *output, const struct subject *subject,
                const struct call_tree *tree, const struct tree_layout *layout);

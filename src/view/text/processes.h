/* The output of `processes`. */
#pragma once

#include "analysis/process_tree.h"
#include "view/text/output.h"

void processes_print(const struct output *output, const struct subject *subject,
                     const struct process_tree *tree);

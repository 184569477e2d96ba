/* Where BOLT begins a basic block although no branch comes before it. */
#pragma once

#include "base/map.h"
#include "formats/feedback/bolt_functions.h"

/* Adds the addresses that a branch in these functions can lead to, whether it ran or not: those
 * that instructions name, and on x86-64 the cases of jump tables. */
void bolt_find_targets(struct binary *binary, const bolt_function_vector *functions,
                       struct map *targets);

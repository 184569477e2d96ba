/* `coverage --minus`: what ran in some traces and not in others. */
#pragma once

#include "analysis/coverage/covered.h"

/* Leaves only the lines, functions and branch directions that ran, and that did not in `other`. A
 * line that is undecided there goes too. Each ratio is of what remains, to all that there was. */
void coverage_subtract(const struct source_options *options, struct coverage *coverage,
                       const struct coverage *other);

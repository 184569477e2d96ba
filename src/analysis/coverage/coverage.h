/* Works out which lines, functions and branch directions ran, out of all of the user's code. */
#pragma once

#include "analysis/coverage/covered.h"
#include "analysis/source/heat.h"

/* Merges the subjects, which must be traces. The first gives the options. Modules are counted where
 * they have no sources of the user's, or all of them with `all_modules`. `coverage` is to be
 * deinitialised even after an error. */
MUST_CHECK struct error *coverage_compute(const struct subject *const *subjects, size_t count,
                                          bool all_modules, struct coverage *coverage);

/* The lines alone, for a caller that has a trace's heat already. */
MUST_CHECK struct error *coverage_compute_lines(const struct subject *subject,
                                                const struct heat *heat, struct coverage *coverage);

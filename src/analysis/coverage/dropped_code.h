/*
 * Counts, as not run, the code that is in no binary: what a linker or an optimiser dropped because
 * nothing calls it. A function is left out instead if it may never have been compiled, or if an
 * optimiser may have run it in advance.
 */
#pragma once

#include "analysis/coverage/routine.h"
#include "binary/outline/outline_set.h"

/* Adds the lines that the debug information still describes. Call it for each binary, after all
 * have been covered. */
void dropped_code_add_lines(const struct mapped_binary *binary);

/* Then adds what only the outlines show, and the files compiled with those in the tally. */
void dropped_code_add_functions(struct tally *tally, const struct outline_set *outlines);

/*
 * Which function of one recording is which of another. A rebuild may move a binary and its sources,
 * shift every line, and inline or clone other functions than before.
 */
#pragma once

#include "recording/model/recording.h"

/* Fills `new_of_old`: for each canonical function of `old` the same function in `new`, or none.
 * No two get the same one. Call it after the profiles are made, since they may add functions. */
void function_match(struct recording *old, struct recording *new, u32_vector *new_of_old);

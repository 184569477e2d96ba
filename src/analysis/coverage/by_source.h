/* Holds what ran against the lines, functions and branches that one binary contains. */
#pragma once

#include "analysis/coverage/routine.h"

void binary_cover_sources(const struct mapped_binary *binary, struct tally *tally);

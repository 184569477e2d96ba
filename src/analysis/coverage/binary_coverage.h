/* Holds what ran against all that one binary contains. */
#pragma once

#include "analysis/coverage/tally.h"
#include "analysis/source/heat.h"

struct covered_binary {
    struct binary *binary;
    const char *path;
    bool own;         /* not the system's */
    struct heat heat; /* of every recording, as module 0 */
};

/* Adds the lines, functions and branches of the files that the tally wants. */
void binary_cover_sources(const struct covered_binary *covered, struct tally *tally);

/* Counts functions and instructions, by symbols and by .eh_frame. */
void binary_cover_code(const struct covered_binary *covered, struct covered_module *module);

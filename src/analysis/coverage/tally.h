/* Gathers lines, functions and branches from many units and binaries, and merges them by file. */
#pragma once

#include "analysis/coverage/coverage.h"
#include "binary/source/source.h"

struct tally {
    struct coverage *coverage;
    const struct source_options *options;
    struct map by_path;   /* hash of the normal path -> index in coverage->files + 1 */
    struct map by_source; /* a binary's struct source_file -> the same, or TALLY_LEFT_OUT */
};

void tally_deinit(struct tally *tally);

/* NULL if the options leave it out. The pointer lasts until another file is first asked for. */
struct covered_file *tally_file(struct tally *tally, const struct source_file *file,
                                const struct binary *binary, bool own_binary);

/* Merges what was added more than once, drops files without code, sorts, and sums. */
void tally_finish(struct tally *tally);

void covered_file_deinit(struct covered_file *file);

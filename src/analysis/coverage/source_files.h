/* Fills a tally with the source files of some binaries, and finds their outlines. */
#pragma once

#include "analysis/coverage/traced_binaries.h"
#include "binary/outline/outline_set.h"

struct source_files {
    struct tally *tally;
    struct source_cache *texts;
    struct outline_set outlines;
    struct map mixed;    /* the outlines of files that differ between the traces */
    char *ctags_failure; /* or NULL */
};

/* Takes the outlines that the traces kept. */
void source_files_init(struct source_files *files, const struct subject *const *subjects,
                       size_t count, struct tally *tally);
void source_files_deinit(struct source_files *files);

/* Adds the source files under a folder, for --sources. */
MUST_CHECK struct error *source_files_add_folder(struct source_files *files, const char *folder);

/* Adds the files of each map, and fills in each binary's `files`. It can be called again after maps
 * have changed. */
void source_files_add_binaries(struct source_files *files, traced_binary_vector *binaries);

/* Reads the outlines that were not kept, and adds the files' companions. */
void source_files_read_outlines(struct source_files *files);

/* Adds a problem if a counted file lacks an outline that its counts depend on. */
void source_files_check(struct source_files *files, struct coverage *coverage);

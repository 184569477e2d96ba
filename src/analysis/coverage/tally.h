/* Gathers lines, functions and branches from many copies and binaries, and merges them by file. */
#pragma once

#include "analysis/coverage/covered.h"
#include "binary/outline/outline.h"

struct tally_line {
    uint32_t line;
    bool has_code;
    bool may_have_run; /* in optimised code, where nothing shows whether it did */
    uint64_t count;
};

struct tally_file {
    struct covered_file covered;   /* its lines are filled in at the end */
    const struct outline *outline; /* or NULL */
    bool own;                      /* counted by default */
    bool in_program;               /* a binary or a companion names it, and not only --sources */
    bool is_listed;                /* --sources has it */
    bool optimised;                /* some of its code is */
    bool counted;
    VECTOR(struct tally_line) lines;
    struct map line_index; /* a line -> its index + 1 */
};

typedef VECTOR(struct tally_file *) tally_file_vector;

struct tally {
    const struct source_options *options;
    tally_file_vector files;
    struct map by_path;   /* the hash of each of a file's paths -> the file */
    struct map by_digest; /* the hash of its text and name -> the file */
    struct map entered;   /* name hashes of the functions that ran */
    struct map folded;    /* and of those whose calls an optimiser may have worked out in advance */
};

void tally_deinit(struct tally *tally);

/* Finds or adds a file. Paths that lead to one place are one file, and so are those of one name and
 * text of which at most one is here. `real_path` is where `path` led when it was recorded.
 * `outline` may be NULL. */
struct tally_file *tally_file(struct tally *tally, const char *path, const char *real_path,
                              const struct outline *outline);

/* NULL if none has been added under a path that leads there. */
const struct tally_file *tally_find_file(const struct tally *tally, const char *path);

/* Finds or adds a line. The pointer lasts until another is added to that file. */
struct tally_line *tally_line(struct tally_file *file, uint32_t line);
const struct tally_line *tally_find_line(const struct tally_file *file, uint32_t line);

/* Moves the counted files that have code into `coverage`, merged, sorted and summed. */
void tally_finish(struct tally *tally, struct coverage *coverage);

/* Which lines, functions and branch directions ran, out of all that the binaries hold. */
#pragma once

#include "analysis/source/source_cache.h"

struct coverage_ratio {
    uint64_t run, all;
};

struct coverage_totals {
    struct coverage_ratio lines, functions, branches; /* a conditional has two directions */
};

struct covered_line {
    uint32_t line;
    uint64_t count;
};

/* A conditional branch instruction. */
struct covered_branch {
    uint32_t line;
    uint64_t identity; /* the same for the same branch in another binary */
    uint64_t taken, not_taken;
};

/* All copies of a function together, inlined ones too. Each instance of a template is its own. */
struct covered_function {
    char *name, *linkage_name;
    uint32_t line;
    uint64_t calls;
    struct coverage_totals totals; /* of the lines from its own to the next function's */
};

struct covered_file {
    char *path;                      /* as the debug information has it, without . and .. */
    struct source_evidence evidence; /* for source_cache_get() */
    struct coverage_totals totals;
    VECTOR(struct covered_line) lines; /* these three by line */
    VECTOR(struct covered_branch) branches;
    VECTOR(struct covered_function) functions;
};

/* A binary that is counted without its sources. */
struct covered_module {
    char *path;
    struct coverage_ratio functions, instructions;
};

struct coverage {
    VECTOR(struct covered_file) files; /* by path */
    VECTOR(struct covered_module) modules;
    VECTOR(char *) problems; /* binaries that are missing or have changed */
    struct coverage_totals totals;
};

/* Merges the subjects, which must be traces. The first gives the options and the binaries, and
 * must outlive the result. Modules are counted where they have no sources of the user's, or all of
 * them with `all_modules`. `coverage` is to be deinitialised even after an error. */
MUST_CHECK struct error *coverage_compute(const struct subject *const *subjects, size_t count,
                                          bool all_modules, struct coverage *coverage);
void coverage_deinit(struct coverage *coverage);

/* Where a file is now, after --source-map. The caller frees it. */
char *coverage_file_path(const struct source_options *options, const struct covered_file *file);

/* The `*count` branches of a line. Ask for lines in order, keeping `*position`, which starts at 0.
 */
const struct covered_branch *coverage_line_branches(const struct covered_file *file, uint32_t line,
                                                    size_t *position, size_t *count);

/* The folder that all the files' paths begin with, with its slash; or "". The caller frees it. */
char *coverage_root(const struct source_options *options, const struct coverage *coverage);

void coverage_totals_add(struct coverage_totals *sum, const struct coverage_totals *totals);

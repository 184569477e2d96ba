/* What ran of the user's code: the result that every view and export of coverage reads. */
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

enum branch_sense {
    SENSE_UNKNOWN,
    SENSE_TAKEN_IS_TRUE, /* the jump leads into the body of its `if` or loop */
    SENSE_TAKEN_IS_FALSE,
};

/* A conditional branch instruction, with its copies elsewhere. */
struct covered_branch {
    uint32_t line;
    uint64_t identity; /* the same for the same branch in another copy */
    uint64_t taken, not_taken;
    enum branch_sense sense;
};

/* All copies of a function together, inlined ones too. Each instance of a template is its own. */
struct covered_function {
    char *name, *linkage_name;
    uint32_t line, last_line;
    uint64_t calls;
    struct coverage_totals totals; /* of those lines */
};

struct covered_file {
    char *path;                      /* as the debug information has it, without . and .. */
    struct source_evidence evidence; /* for source_cache_get() */
    struct coverage_totals totals;
    VECTOR(struct covered_line) lines; /* these three by line */
    VECTOR(struct covered_branch) branches;
    VECTOR(struct covered_function) functions;
    u32_vector undecided; /* rising: lines that may have run or not, and so are not counted */
};

/* A binary that is counted without its sources. */
struct covered_module {
    char *path;
    struct coverage_ratio functions, instructions;
};

struct coverage {
    VECTOR(struct covered_file) files; /* by path */
    VECTOR(struct covered_module) modules;
    VECTOR(char *) problems; /* why some of the user's code is not counted, or not rightly */
    struct coverage_totals totals;
    uint64_t undecided; /* lines */
};

void coverage_deinit(struct coverage *coverage);
void covered_file_deinit(struct covered_file *file);

/* Adds it unless it is there. */
void coverage_add_problem(struct coverage *coverage, const char *format, ...) PRINTF_LIKE(2);

/* A note on the undecided lines, which the caller frees; NULL if there are none. */
char *coverage_describe_undecided(const struct coverage *coverage);

/* Where a file is now, after --source-map. The caller frees it. */
char *coverage_file_path(const struct source_options *options, const struct covered_file *file);

/* The folder that all the files' paths begin with, with its slash; or "". The caller frees it. */
char *coverage_root(const struct source_options *options, const struct coverage *coverage);

/* The file that is at this path now, whatever links lead there; or NULL. */
const struct covered_file *coverage_find_file(const struct source_options *options,
                                              const struct coverage *coverage, const char *path);

/* NULL if the line is not counted. */
const struct covered_line *covered_file_line(const struct covered_file *file, uint32_t line);
bool covered_file_is_undecided(const struct covered_file *file, uint32_t line);

/* The `*count` branches of a line. Ask for lines in order, and keep `*position`, at first 0. */
const struct covered_branch *coverage_line_branches(const struct covered_file *file, uint32_t line,
                                                    size_t *position, size_t *count);

/* Works out the totals of a file and of its functions. */
void covered_file_sum(struct covered_file *file);
void coverage_totals_add(struct coverage_totals *sum, const struct coverage_totals *totals);

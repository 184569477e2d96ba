/*
 * Applies --include and --exclude. A pattern is first a path from the current folder, and otherwise
 * any end of a path within the project. It reaches files that are not the user's own only if it
 * matches none that are.
 */
#pragma once

#include "analysis/subject.h"

enum pattern_reach {
    REACH_FOLDER, /* the user's files at that path from the current folder */
    REACH_OWN,    /* the user's files, wherever they match */
    REACH_ALL,
};

struct file_pattern {
    const char *given;
    char *anchored; /* a glob for whole paths */
    bool includes, matched;
    enum pattern_reach reach;
};

struct file_choice {
    VECTOR(struct file_pattern) patterns;
    bool has_includes;
    char *folder; /* the current one, with its slash */
    char *above;  /* likewise, the one above the folder that holds all the user's files */
};

/* `own_paths` are the user's files. All paths here are after --source-map. */
void file_choice_init(struct file_choice *choice, const struct source_options *options,
                      const string_vector *own_paths);
void file_choice_deinit(struct file_choice *choice);

/* `by_default` is the answer without --include. Notes which patterns match. */
bool file_choice_accepts(struct file_choice *choice, const char *path, bool own, bool by_default);
bool file_choice_excludes(struct file_choice *choice, const char *path);

/* Whether files that are not the user's have to be offered too. */
bool file_choice_looks_further(const struct file_choice *choice);

/* Fails if a pattern has matched none of the files that were offered. */
MUST_CHECK struct error *file_choice_check(const struct file_choice *choice);

/* The folder that all the paths begin with, with its slash; or "". The caller frees it. */
char *paths_common_folder(const string_vector *paths);

/* The outlines of some source files and of their companions, by the paths they were compiled at. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "binary/outline/outline.h"

struct outlined_file {
    char *path;
    struct outline outline;
};

struct outline_set {
    VECTOR(struct outlined_file *) files;
    struct map by_path; /* its hash -> struct outlined_file; NULL for one that cannot be had */
};

void outline_set_deinit(struct outline_set *set);

/* NULL if it is not in the set. */
const struct outline *outline_set_find(const struct outline_set *set, const char *path);

/* Takes an outline that was made earlier. The path must not be in the set. */
void outline_set_put(struct outline_set *set, const char *path, struct outline *outline);

/* Where a file is now, which the caller frees; NULL if that is not the text that was compiled. */
typedef char *source_locator(void *context, const char *path);

/* Adds the files and their companions, if they can be read and are in a known language. */
MUST_CHECK struct error *outline_set_read(struct outline_set *set, const string_vector *paths,
                                          source_locator *locate, void *context);

/* The path of a companion of the file at `path`. The caller frees it. */
char *outline_companion_path(const char *path, const struct outline *outline,
                             const struct outline_companion *companion);

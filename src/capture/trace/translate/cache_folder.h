/*
 * The folder in which translations are saved between runs: footfall/translations under
 * $XDG_CACHE_HOME, or else under ~/.cache. It is used only if it is this user's alone. Files are
 * replaced in one step, so any number of recorders can share it.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    CACHE_FOLDER_SIZE_LIMIT = 250 * 1000 * 1000 /* bytes */
};

struct cache_folder {
    int descriptor; /* or -1 */
    char *path;     /* NULL if the environment names none */
};

/* Makes it if need be, but never in a folder of another user's. Deinit it even after an error. */
MUST_CHECK struct error *cache_folder_init(struct cache_folder *folder);
void cache_folder_deinit(struct cache_folder *folder);

MUST_CHECK struct error *cache_folder_read(const struct cache_folder *folder, uint64_t key,
                                           size_t limit, struct buffer *contents);
MUST_CHECK struct error *cache_folder_write(const struct cache_folder *folder, uint64_t key,
                                            const struct buffer *contents);

/* Removes the least recently used files until the rest fit the limit, and gives their size. */
uint64_t cache_folder_trim(const struct cache_folder *folder);

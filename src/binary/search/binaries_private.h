/* How the files under binary/ add to the open binaries, and look for more. */
#pragma once

#include "binary/binary_private.h"
#include "binary/search/binaries.h"

/* These open a file only once. `path` is where it is, and `name` what it is called. */
MUST_CHECK struct error *binaries_open_as(struct binaries *binaries, const char *path,
                                          const struct stat *status, const char *name,
                                          struct binary **binary);
MUST_CHECK struct error *binaries_open_unpinned(struct binaries *binaries, const char *path,
                                                struct binary **binary);
struct binary *binaries_own_vdso(struct binaries *binaries); /* or NULL */
/* Hands a new binary over to its owner. */
void binaries_adopt(struct binaries *binaries, struct binary *binary);
/* One that is open, or NULL. An `inode` of 0 is any. */
struct binary *binaries_find_open(struct binaries *binaries, const char *build_id, uint64_t inode);
struct binary *binaries_find_identical(struct binaries *binaries,
                                       const struct binary_identity *identity);

/* The files under the --symbols folders that have a build id. The strings are borrowed. */
void binaries_search_folders(struct binaries *binaries, const char *build_id, string_vector *paths);
/* The server's file for a build id, in the local cache; NULL without one. The caller frees it. */
char *binaries_fetch(struct binaries *binaries, const char *build_id, const char *name);

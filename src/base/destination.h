/*
 * A file that footfall is about to write. It is made beside its final name and takes that name in
 * one step, so a failure leaves what was there. A link that another user made is replaced, never
 * followed. Devices and pipes are simply written to.
 */
#pragma once

#include "base/error.h"
#include <sys/types.h>

struct destination {
    int descriptor;
    int folder;
    char *path;      /* with the user's own links resolved */
    char *temporary; /* its name in the folder until the commit; NULL for a device or a pipe */
};

/* `mode` is as for open(). On failure there is nothing to deinit, though that is harmless. */
MUST_CHECK struct error *destination_init(struct destination *destination, const char *path,
                                          mode_t mode);
/* Closes the descriptor, and removes the file unless it was committed. */
void destination_deinit(struct destination *destination);

/* Gives the file its name; the descriptor stays open. With `keep_old`, a file that had the name
 * becomes NAME.old. */
MUST_CHECK struct error *destination_commit(struct destination *destination, bool keep_old);

/* Adds the remedy to an error from writing, if it is a full disk. */
MUST_CHECK struct error *destination_explain(struct error *error);

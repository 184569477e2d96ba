/*
 * A file that footfall is about to write. It has no name until it is whole, and then takes its name
 * in one step, so a failure or a signal leaves the folder as it was. A link that another user made
 * is replaced, never followed. Devices and pipes are simply written to.
 */
#pragma once

#include "base/error.h"
#include <sys/types.h>

struct destination {
    int descriptor;
    int folder;
    char *path; /* with the user's own links resolved */
    mode_t mode;
    bool is_unnamed; /* until the commit; never for a device or a pipe */
};

/* `mode` is as for open(). On failure there is nothing to deinit, though that is harmless. */
MUST_CHECK struct error *destination_init(struct destination *destination, const char *path,
                                          mode_t mode);
/* Closes the descriptor. The file is gone unless it was committed. */
void destination_deinit(struct destination *destination);

/* Gives the file its name; the descriptor stays open. With `keep_old`, a file that had the name
 * becomes NAME.old. */
MUST_CHECK struct error *destination_commit(struct destination *destination, bool keep_old);

/* Whether a commit would take the name from another file. */
bool destination_is_taken(const struct destination *destination);

/* Refuses an output that is the file `other` by whatever name or link, even if that is yet to be
 * made. `role` says in the message what `other` is. A device or a pipe is never refused. */
MUST_CHECK struct error *destination_check(const char *output, const char *other, const char *role);

/* Adds the remedy to an error from writing, if it is a full disk. */
MUST_CHECK struct error *destination_explain(struct error *error);

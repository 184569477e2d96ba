/* The folder that an output goes to, held open so that nobody can swap it for a link later. */
#pragma once

#include "base/error.h"

/* Opens the folder that holds `path`, with O_PATH. As root, a link on the way that another user
 * made is an error: the kernel refuses only some of those, and only under fs.protected_symlinks.
 * The error gives only the cause, for the caller to wrap. */
MUST_CHECK struct error *folder_open_parent(const char *path, int *descriptor);

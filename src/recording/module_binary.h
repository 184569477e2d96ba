/* Between a recording's modules and the files that they stand for. */
#pragma once

#include "binary/binaries.h"
#include "recording/recording.h"

/* The module's row for a binary. `path` is what the target called it. */
module_id module_of_binary(struct recording *recording, const struct binary *binary,
                           const char *path);

/* The very file that was recorded: one that is open already, an --image, one under --symbols, or
 * the one at the module's path. It must have the same build id, or without one the same size and
 * date. The error says whether it is missing or has changed. Where only its debug file is found,
 * that is given: it has names and lines, but binary_bytes_at() finds no code in it. */
MUST_CHECK struct error *module_open_binary(const struct recording *recording,
                                            struct binaries *binaries, module_id module,
                                            struct binary **binary);

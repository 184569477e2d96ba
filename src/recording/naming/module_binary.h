/* Between a recording's modules and the files that they stand for. */
#pragma once

#include "binary/search/binaries.h"
#include "binary/source/origin.h"
#include "recording/model/recording.h"

#define MODULE_PATH_KERNEL "[kernel]"
#define MODULE_PATH_VDSO "[vdso]"
#define MODULE_PATH_JIT "[jit]"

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

/* ORIGIN_SYSTEM also for the vDSO, the kernel and code without a file. */
enum binary_origin module_origin(const struct recording *recording, module_id module);

/* The module for the code that one program in one process generates. Its `file_size` is the pid,
 * and its `modified_date` the time when the program started. */
module_id module_of_jit(struct recording *recording, process_id process);
/* Its key in the `struct jit_registry`. */
uint64_t module_jit_key(const struct recording *recording, module_id module);

/*
 * On CPUs with a link register, unwind information from clang 14, for one, does not follow a
 * function's epilogue. Once the stack pointer is on its way back the
 * rules name the wrong slot, and a frame goes missing. So a frame that is about to return is
 * unwound by doing what its last instructions do.
 */
#pragma once

#include "recording/remote/images.h"

typedef bool memory_reader(void *context, uint64_t address, void *bytes, size_t size);

/* If nothing stands between registers->pc and a return or a tail call but restoring registers and
 * work on scratch ones, makes `registers` the caller's and returns true. */
bool epilogue_finish(const struct images *images, struct registers *registers, memory_reader *read,
                     void *context);

/* Whether a function leaves only by returning from an exception. */
bool only_handles_exceptions(const struct images *images, uint64_t start, uint64_t size);

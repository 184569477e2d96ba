/* Another process's memory, without stopping it. It needs the same permission as ptrace. */
#pragma once

#include "base/common.h"
#include <sys/uio.h>

/* Copies until the first page that cannot be read, and gives the number of bytes. If that is 0,
 * errno says why. Name a live thread: the first of a process may have ended before the others. */
size_t target_memory_read(uint32_t tid, uint64_t address, void *bytes, size_t size);

static inline struct iovec memory_place(uint64_t address, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)address, size}; /* NOLINT(performance-no-int-to-ptr) */
}

/* The same for several places, up to the first that cannot be read. */
size_t target_memory_gather(uint32_t tid, const struct iovec *into, const struct iovec *from,
                            size_t count);

/* Whether a thread has not run on since `stack` was copied from its stack pointer up. Running on
 * changes return addresses or spilled registers near the top. */
bool target_stack_is_unchanged(uint32_t tid, uint64_t address, const uint8_t *stack, size_t size);

/* Writes where the process itself could. False unless all of it was written. */
bool target_memory_write(uint32_t tid, uint64_t address, const void *bytes, size_t size);
/* Writes whatever the protection, as a debugger does. The page becomes a private copy. */
bool target_memory_patch(uint32_t tid, uint64_t address, const void *bytes, size_t size);

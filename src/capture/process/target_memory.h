/* Another process's memory, without stopping it. It needs the same permission as ptrace. */
#pragma once

#include "base/common.h"

/* Copies until the first page that cannot be read, and gives the number of bytes. If that is 0,
 * errno says why. Name a live thread: the first of a process may have ended before the others. */
size_t target_memory_read(uint32_t tid, uint64_t address, void *bytes, size_t size);

/* Writes where the process itself could. False unless all of it was written. */
bool target_memory_write(uint32_t tid, uint64_t address, const void *bytes, size_t size);
/* Writes whatever the protection, as a debugger does. The page becomes a private copy. */
bool target_memory_patch(uint32_t tid, uint64_t address, const void *bytes, size_t size);

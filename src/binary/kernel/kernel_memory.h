/* The running kernel's code, through /proc/kcore. */
#pragma once

#include "base/error.h"

MUST_CHECK struct error *kernel_memory_read(uint64_t address, void *bytes, size_t size);

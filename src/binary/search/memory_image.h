/* Puts an ELF file together again from the segments that a process has loaded. */
#pragma once

#include "binary/search/binaries.h"
#include "binary/search/live_mapping.h"

/* NULL if the memory cannot be read. The result has no sections, and the caller destroys it. */
struct binary *memory_image_read(struct binaries *binaries, const struct live_mapping *mapping);

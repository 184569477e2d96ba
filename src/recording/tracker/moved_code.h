/*
 * A program may copy its code onto other memory at the same address, to have it on huge pages. The
 * kernel then reports a mapping without a file, though the file still describes it.
 */
#pragma once

#include "recording/tracker/address_space.h"

#define HUGE_PAGE_SIZE (UINT64_C(2) << 20)

/* If `region` stands in for code of the file that `original` is part of, makes it that file's.
 * `pid` is 0 if the process is not this machine's. */
bool moved_code_adopt(struct mapped_region *region, const struct code_region *original,
                      uint32_t pid);

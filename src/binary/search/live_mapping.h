/* Code that a process of this machine has mapped, or had. */
#pragma once

#include "base/common.h"

enum {
    MAPPED_ANCESTORS = 4
};

struct live_mapping {
    uint32_t pids[MAPPED_ANCESTORS]; /* the process, then ancestors that may share its root; or 0 */
    uint64_t start, end;
    const char *path;       /* without " (deleted)" */
    const char *build_id;   /* or "" */
    uint64_t device, inode; /* or 0 */
    uint64_t time;          /* it was mapped no later than this, on the monotonic clock */
};

/*
 * Opens the file that a process of this machine really mapped, though its path may since have been
 * deleted or reused, lie in another mount namespace, or have outlived the process.
 */
#pragma once

#include "binary/search/binaries.h"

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

/* NULL if it is out of reach or not ELF. The result lasts until binaries_sweep(). */
struct binary *mapped_open(struct binaries *binaries, const struct live_mapping *mapping);

/* The vDSO of a process, or with a NULL mapping footfall's own. NULL if it cannot be read. */
struct binary *mapped_open_vdso(struct binaries *binaries, const struct live_mapping *mapping);

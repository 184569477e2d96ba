/* In user mode the guest's files are mapped into QEMU itself, so QEMU's own mappings tell which
 * file a block comes from, and with that where a library or a movable program was loaded. */
#pragma once

#include "capture/remote/qemu/shared_log.h"
#include <stdbool.h>

enum {
    KNOWN_MAPPING_LIMIT = 32
};

/* The mappings that have been described. */
struct known_mappings {
    struct {
        uintptr_t start, end;
    } ranges[KNOWN_MAPPING_LIMIT];
    unsigned count;
    bool stale; /* any thread sets it, after a system call */
};

/* Describes the file behind a guest address, unless that has been done. */
void describe_file(struct shared_log *log, struct known_mappings *known, uint64_t address,
                   uintptr_t host_address);

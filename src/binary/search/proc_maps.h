/* The lines of /proc/PID/maps. */
#pragma once

#include "base/common.h"
#include <limits.h>

struct proc_mapping {
    uint64_t start, end, file_offset;
    uint64_t device, inode;
    bool readable, writable, executable, shared;
    const char *path; /* "" if it has none */
};

/* Parses the line at *text, in place, and steps over it. False at the end. */
bool proc_maps_next(char **text, struct proc_mapping *mapping);

/* Asks an open maps file for the mapping at an address, which is far quicker than reading it. False
 * if there is none, and before Linux 6.11. */
bool proc_maps_query(int file, uint64_t address, struct proc_mapping *mapping, char path[PATH_MAX]);

#include "files.h"

#include "rings.h"
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_known(struct known_mappings *known, uintptr_t host_address)
{
    if (__atomic_exchange_n(&known->stale, false, __ATOMIC_RELAXED) ||
        known->count == KNOWN_MAPPING_LIMIT)
        known->count = 0;
    for (unsigned i = 0; i < known->count; i++)
        if (host_address >= known->ranges[i].start && host_address < known->ranges[i].end)
            return true;
    return false;
}

void describe_file(struct shared_log *log, struct known_mappings *known, uint64_t address,
                   uintptr_t host_address)
{
    FILE *maps = is_known(known, host_address) ? NULL : fopen("/proc/self/maps", "re");
    if (!maps)
        return;
    /* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
    char line[2 * PATH_MAX] = "";
    while (fgets(line, sizeof(line) - sizeof(uint32_t), maps)) {
        char *rest = NULL;
        uintptr_t start = strtoull(line, &rest, 16);
        uintptr_t end = strtoull(rest + 1, &rest, 16);
        if (host_address < start || host_address >= end)
            continue;
        known->ranges[known->count].start = start;
        known->ranges[known->count++].end = end;
        uint64_t offset = strtoull(rest + strlen(" rwxp "), NULL, 16) + (host_address - start);
        const char *path = strchr(rest, '/');
        if (path)
            log_describe(log,
                         &(struct shared_record){RECORD_FILE, (uint32_t)strcspn(path, "\n"),
                                                 address, offset},
                         path);
        break;
    }
    fclose(maps);
}

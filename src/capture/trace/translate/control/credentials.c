#include "capture/trace/translate/control/credentials.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include <string.h>
#include <sys/stat.h>

uint64_t credentials_hash(uint32_t tid)
{
    static const char *const fields[] = {"\nUid:",    "\nGid:",        "\nGroups:",  "\nCapPrm:",
                                         "\nCapBnd:", "\nNoNewPrivs:", "\nSeccomp:", "\nSeccomp_"};
    AUTO_FREE char *status = file_read_text("/proc/%u/status", tid);
    AUTO_FREE char *label = file_read_text("/proc/%u/attr/current", tid);
    AUTO_FREE char *path = string_format("/proc/%u/ns/user", tid);
    struct stat users = {0};
    if (!status)
        return 0;
    stat(path, &users);
    uint64_t hash = hash_pair(users.st_ino, label ? hash_bytes(label, strlen(label)) : 0);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *line = strstr(status, fields[i]);
        if (line)
            hash = hash_pair(hash, hash_bytes(line, strcspn(line + 1, "\n") + 1));
    }
    return hash;
}

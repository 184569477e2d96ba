#include "capture/process/cgroup.h"

#include "base/file.h"
#include "base/memory.h"
#include "capture/process/procfs.h"
#include <dirent.h>
#include <string.h>

struct error *cgroup_find(const char *name, char **folder)
{
    static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"};
    for (size_t i = 0; *name && i < COUNT_OF(roots); i++) {
        AUTO_FREE char *candidate = string_format("%s%s", roots[i], name);
        AUTO_FREE char *members = string_format("%s/cgroup.procs", candidate);
        if (!access(members, F_OK) && (*folder = realpath(candidate, NULL)))
            return NULL;
    }
    return error_remedy(error_create("there is no cgroup %s", name),
                        "give its folder under /sys/fs/cgroup, or its path in /proc/PID/cgroup");
}

static void append_subgroups(const char *folder, string_vector *folders)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            vector_push(folders, string_format("%s/%s", folder, entry->d_name));
    closedir(listing);
}

void cgroup_list_processes(const char *folder, u32_vector *pids)
{
    AUTO(vector_deinit) string_vector pending = {0}; /* owns its strings */
    AUTO(vector_deinit) u32_vector members = {0};
    vector_push(&pending, string_copy(folder));
    while (pending.count) {
        AUTO_FREE char *group = (char *)pending.items[--pending.count];
        AUTO_FREE char *text = file_read_text("%s/cgroup.procs", group);
        if (text)
            procfs_parse_numbers(text, &members);
        append_subgroups(group, &pending);
    }
    vector_for_each(pid, &members)
        if (*pid) /* 0 stands for a process outside our pid namespace */
            vector_push(pids, *pid);
}

/* The processes of a control group and of the groups below it. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* The group's folder, which the caller frees. `name` is that folder, or the group's path as
 * /proc/PID/cgroup gives it, such as /system.slice/redis.service. */
MUST_CHECK struct error *cgroup_find(const char *name, char **folder);

/* Appends the processes. A group that has been removed has none. */
void cgroup_list_processes(const char *folder, u32_vector *pids);

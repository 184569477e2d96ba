#include "capture/wall/roster.h"

#include "base/clock.h"
#include "base/file.h"
#include "capture/process/cgroup.h"
#include "capture/process/refusal.h"
#include <errno.h>
#include <string.h>

#define CGROUP_SCAN_INTERVAL (100 * NS_PER_MS)
#define REFRESH_INTERVAL NS_PER_SECOND

enum {
    SCAN_TIME_SHARE = 25
}; /* scans take one part in this many of a CPU */

static void list_members(const struct roster *roster, u32_vector *pids)
{
    map_for_each(entry, &roster->members)
        vector_push(pids, (uint32_t)entry->key);
}

/* A cgroup may hold some processes that are closed to us, but not only such. */
static struct error *check_cgroup(const struct roster *roster)
{
    AUTO(vector_deinit) u32_vector pids = {0};
    struct error *first = NULL;
    cgroup_list_processes(roster->cgroup, &pids);
    vector_for_each(pid, &pids) {
        struct error *refusal = *pid == (uint32_t)getpid() ? NULL : refusal_check(*pid);
        if (!refusal) {
            error_destroy(first);
            return NULL;
        }
        if (refusal->number == ESRCH)
            error_destroy(refusal);
        else
            first = error_first(first, refusal);
    }
    return first;
}

static struct error *add_target(struct roster *roster, uint32_t pid)
{
    struct thread_status status;
    TRY(refusal_check(pid));
    map_at(&roster->members, procfs_read_status(pid, &status) ? status.pid : pid);
    AUTO(vector_deinit) u32_vector children = {0};
    procfs_list_children(pid, &children);
    vector_for_each(child, &children)
        map_at(&roster->elders, *child);
    return NULL;
}

struct error *roster_init(struct roster *roster, const struct session *session)
{
    const struct capture_request *request = session->request;
    TRY(thread_files_check());
    if (request->target == TARGET_COMMAND)
        return add_target(roster, (uint32_t)session->command.pid);
    if (request->target == TARGET_CGROUP) {
        TRY(cgroup_find(request->cgroup, &roster->cgroup));
        return check_cgroup(roster);
    }
    vector_for_each(pid, &request->pids)
        TRY(add_target(roster, *pid));
    return NULL;
}

void roster_deinit(struct roster *roster)
{
    free(roster->cgroup);
    map_deinit(&roster->members);
    map_deinit(&roster->elders);
}

/* Takes the members from the cgroup, and lets go of threads whose process has left it. */
static void follow_cgroup(struct roster *roster, struct watch *watch, u32_vector *pids)
{
    uint64_t now = clock_now();
    cgroup_list_processes(roster->cgroup, pids);
    map_clear(&roster->members);
    vector_for_each(pid, pids)
        map_at(&roster->members, *pid);
    map_for_each(entry, &watch->threads) {
        struct watched_thread *thread = entry->pointer;
        if (!thread->gone_at && !map_find(&roster->members, thread->pid))
            thread->gone_at = now;
    }
}

static void follow_children(struct roster *roster, uint32_t pid, u32_vector *pids)
{
    AUTO(vector_deinit) u32_vector children = {0};
    procfs_list_children(pid, &children);
    vector_for_each(child, &children)
        if (!map_find(&roster->members, *child) && !map_find(&roster->elders, *child)) {
            map_add(&roster->members, *child);
            vector_push(pids, *child);
        }
}

void roster_scan(struct roster *roster, struct watch *watch)
{
    AUTO(vector_deinit) u32_vector pids = {0}, tids = {0};
    uint64_t now = clock_now(), work = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t born = roster->scanned_at ? now - (now - roster->scanned_at) / 2 : 0;
    if (roster->cgroup)
        follow_cgroup(roster, watch, &pids);
    else
        list_members(roster, &pids);

    for (size_t i = 0; i < pids.count; i++) {
        uint32_t pid = pids.items[i];
        if (pid == (uint32_t)getpid())
            continue;
        struct error *error = procfs_list_threads(pid, &tids);
        if (error && error->number == ESRCH)
            map_remove(&roster->members, pid);
        error_destroy(error);
        vector_for_each(tid, &tids)
            if (!map_find(&watch->threads, *tid))
                watch_add(watch, pid, *tid, born);
        if (!roster->cgroup)
            follow_children(roster, pid, &pids);
    }
    watch->needs_scan = false;
    roster->scanned_at = now;
    roster->rested_at = now + (clock_read(CLOCK_THREAD_CPUTIME_ID) - work) * SCAN_TIME_SHARE;
}

/* Whether the machine has created any thread or process since the last call. */
static bool pids_were_taken(struct roster *roster)
{
    AUTO_FREE char *text = file_read_text("/proc/loadavg");
    const char *field = text ? strrchr(text, ' ') : NULL;
    uint64_t before = roster->newest_pid;
    roster->newest_pid = field ? strtoull(field, NULL, 10) : 0;
    return !roster->newest_pid || roster->newest_pid != before;
}

/* One library can take another's place with no stack leading outside the known mappings. */
static void refresh_busy_processes(struct watch *watch)
{
    AUTO(map_deinit) struct map busy = {0};
    map_for_each(entry, &watch->threads) {
        const struct watched_thread *thread = entry->pointer;
        if (thread->has_run && thread->id && !map_at(&busy, thread->pid)->value++)
            watch_refresh_mappings(watch, thread->pid);
    }
}

void roster_update(struct roster *roster, struct watch *watch)
{
    uint64_t now = clock_now();
    if (now < roster->rested_at)
        return;
    if (watch->stopper && now - roster->refreshed_at >= REFRESH_INTERVAL) {
        roster->refreshed_at = now;
        watch->needs_scan = true; /* a container may be shown a /proc/loadavg that never changes */
        refresh_busy_processes(watch);
    }
    if ((watch->stopper && pids_were_taken(roster)) || watch->needs_scan ||
        (roster->cgroup && now - roster->scanned_at >= CGROUP_SCAN_INTERVAL))
        roster_scan(roster, watch);
    else if (!roster->cgroup)
        roster->scanned_at = now;
}

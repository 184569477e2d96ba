#include "capture/wall/roster.h"

#include "base/clock.h"
#include "base/file.h"
#include "capture/process/cgroup.h"
#include "capture/process/refusal.h"
#include <errno.h>
#include <string.h>

#define CGROUP_SCAN_INTERVAL (100 * NS_PER_MS)
#define REFRESH_INTERVAL NS_PER_SECOND

/* Without perf_event, a thread that no search finds is lost. Listing threads costs less than a
 * round of them does, so it is then never put off for long. */
#define LONGEST_REST_FROM_THREADS (50 * NS_PER_MS)

enum {
    SEARCH_TIME_SHARE = 25 /* a search takes one part in this many of a CPU */
};

struct found_thread {
    uint32_t pid, tid;
};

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
static void follow_cgroup(struct roster *roster, struct watch *watch, u32_vector *newcomers)
{
    AUTO(vector_deinit) u32_vector pids = {0};
    uint64_t now = clock_now();
    cgroup_list_processes(roster->cgroup, &pids);
    vector_for_each(pid, &pids)
        if (!map_find(&roster->members, *pid))
            vector_push(newcomers, *pid);
    map_clear(&roster->members);
    vector_for_each(pid, &pids)
        map_at(&roster->members, *pid);
    map_for_each(entry, &watch->threads) {
        struct watched_thread *thread = entry->pointer;
        if (!thread->gone_at && !map_find(&roster->members, thread->pid))
            thread->gone_at = now;
    }
}

static void list_members(const struct roster *roster, u32_vector *pids)
{
    map_for_each(entry, &roster->members)
        vector_push(pids, (uint32_t)entry->key);
}

static void follow_children(struct roster *roster, u32_vector *newcomers)
{
    AUTO(vector_deinit) u32_vector parents = {0}, children = {0};
    list_members(roster, &parents);
    for (size_t i = 0; i < parents.count; i++) {
        children.count = 0;
        procfs_list_children(parents.items[i], &children);
        vector_for_each(child, &children)
            if (!map_find(&roster->members, *child) && !map_find(&roster->elders, *child)) {
                map_add(&roster->members, *child);
                vector_push(&parents, *child);
                vector_push(newcomers, *child);
            }
    }
}

/* Lists the threads of `pids`, and watches those that are new. `work` is the CPU clock at the start
 * of the search. Watching is needed whenever a thread is found, so it does not count toward the
 * rest. */
static void finish_search(struct roster *roster, struct watch *watch, struct roster_search *search,
                          const u32_vector *pids, uint64_t work)
{
    AUTO(vector_deinit) u32_vector tids = {0};
    AUTO(vector_deinit) VECTOR(struct found_thread) found = {0};
    uint64_t now = clock_now();
    vector_for_each(pid, pids) {
        if (*pid == (uint32_t)getpid())
            continue;
        struct error *error = procfs_list_threads(*pid, &tids);
        if (error && error->number == ESRCH)
            map_remove(&roster->members, *pid);
        error_destroy(error);
        vector_for_each(tid, &tids)
            if (!map_find(&watch->threads, *tid))
                vector_push(&found, (struct found_thread){*pid, *tid});
    }
    work = clock_read(CLOCK_THREAD_CPUTIME_ID) - work;
    uint64_t born = search->empty_at ? now - (now - search->empty_at) / 2 : 0;
    *search = (struct roster_search){.empty_at = now, .rested_at = now + work * SEARCH_TIME_SHARE};
    vector_for_each(thread, &found)
        watch_add(watch, thread->pid, thread->tid, born);
}

static void search_for_processes(struct roster *roster, struct watch *watch)
{
    AUTO(vector_deinit) u32_vector newcomers = {0};
    uint64_t work = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (roster->cgroup)
        follow_cgroup(roster, watch, &newcomers);
    else
        follow_children(roster, &newcomers);
    finish_search(roster, watch, &roster->for_processes, &newcomers, work);
}

static void search_for_threads(struct roster *roster, struct watch *watch)
{
    AUTO(vector_deinit) u32_vector pids = {0};
    struct roster_search *search = &roster->for_threads;
    list_members(roster, &pids);
    finish_search(roster, watch, search, &pids, clock_read(CLOCK_THREAD_CPUTIME_ID));
    if (watch->stopper)
        search->rested_at = MIN(search->rested_at, search->empty_at + LONGEST_REST_FROM_THREADS);
}

void roster_scan(struct roster *roster, struct watch *watch)
{
    search_for_threads(roster, watch);
    search_for_processes(roster, watch);
}

/* Whether the machine has created any thread or process since the call before last. A thread has
 * its number a moment before /proc shows it, so one search may come too early. */
static bool pids_were_taken(struct roster *roster)
{
    AUTO_FREE char *text = file_read_text("/proc/loadavg");
    const char *field = text ? strrchr(text, ' ') : NULL;
    uint64_t before = roster->newest_pid;
    bool earlier = roster->pids_were_taken;
    roster->newest_pid = field ? strtoull(field, NULL, 10) : 0;
    roster->pids_were_taken = !roster->newest_pid || roster->newest_pid != before;
    return earlier || roster->pids_were_taken;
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

static bool should_search(const struct roster *roster, struct roster_search *search, bool news,
                          uint64_t now)
{
    search->due |= news;
    if (!search->due && !roster->cgroup) /* nothing tells of a process that joins a cgroup */
        search->empty_at = now;
    return search->due && now >= search->rested_at;
}

void roster_update(struct roster *roster, struct watch *watch)
{
    uint64_t now = clock_now();
    bool news = watch->needs_scan;
    watch->needs_scan = false;
    if (watch->stopper && now - roster->refreshed_at >= REFRESH_INTERVAL) {
        roster->refreshed_at = now;
        news = true; /* a container may be shown a /proc/loadavg that never changes */
        refresh_busy_processes(watch);
    }
    news |= watch->stopper && pids_were_taken(roster);
    news |= roster->cgroup && now - roster->for_threads.empty_at >= CGROUP_SCAN_INTERVAL;
    if (should_search(roster, &roster->for_threads, news, now))
        search_for_threads(roster, watch);
    if (should_search(roster, &roster->for_processes, news, now))
        search_for_processes(roster, watch);
}

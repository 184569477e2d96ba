/*
 * Finds the target's threads in /proc: all of them at the start, and later those that perf_event
 * does not report, because it is denied, lost the record, or saw a process join a cgroup
 * unannounced.
 */
#pragma once

#include "capture/wall/watch.h"

/* One of the two searches, which each keep their own pace. */
struct roster_search {
    bool due;           /* there may be something to find */
    uint64_t empty_at;  /* when there last was nothing left to find; or 0 */
    uint64_t rested_at; /* it waits until then */
};

struct roster {
    char *cgroup;       /* its folder, or NULL */
    struct map members; /* the pids that are followed */
    struct map elders;  /* children that -p's processes had before the start: not followed */
    struct roster_search for_processes, for_threads;
    uint64_t refreshed_at;
    uint64_t newest_pid; /* of the machine, at the last update */
    bool pids_were_taken;
};

/* Fails, naming the cause and the remedy, if footfall may not look into the target. */
MUST_CHECK struct error *roster_init(struct roster *roster, const struct session *session);
void roster_deinit(struct roster *roster);

/* Watches each thread that is not watched yet. */
void roster_scan(struct roster *roster, struct watch *watch);

/* The same, if there may be any and scans have not taken too much time of late. */
void roster_update(struct roster *roster, struct watch *watch);

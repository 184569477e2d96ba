/*
 * Finds the target's threads in /proc: all of them at the start, and later those that perf_event
 * does not report, because it is denied, lost the record, or saw a process join a cgroup
 * unannounced.
 */
#pragma once

#include "capture/wall/watch.h"

struct roster {
    char *cgroup;       /* its folder, or NULL */
    struct map members; /* the pids that are followed */
    struct map
        elders; /* children that -p's processes had before the start: they are not followed */
    uint64_t scanned_at, rested_at, refreshed_at;
    uint64_t newest_pid; /* of the machine, at the last scan */
};

/* Fails, naming the cause and the remedy, if footfall may not look into the target. */
MUST_CHECK struct error *roster_init(struct roster *roster, const struct session *session);
void roster_deinit(struct roster *roster);

/* Watches each thread that is not watched yet. */
void roster_scan(struct roster *roster, struct watch *watch);

/* The same, if there may be any and scans have not taken too much time of late. */
void roster_update(struct roster *roster, struct watch *watch);

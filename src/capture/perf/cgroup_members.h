/*
 * Samples a cgroup process by process, for a user who may not sample it as one. Children inherit
 * their events; a process that joins is found by listing the group, and one that leaves stays.
 */
#pragma once

#include "capture/perf/event_set.h"

/* All zeroes is an empty one. */
struct cgroup_members {
    struct map known;     /* the pids that have events, or were refused */
    u32_vector unscanned; /* the newcomers of the last update */
    uint64_t next_listing;
};

void cgroup_members_deinit(struct cgroup_members *members);

/* Fails if the group has processes and all of them are refused. */
MUST_CHECK struct error *cgroup_members_begin(struct cgroup_members *members,
                                              struct event_set *events, struct session *session);

/* Sees every record but samples, for the births among them. */
void cgroup_members_note(struct cgroup_members *members, const struct perf_event_header *record);

/* Adds the processes that have joined, if a listing is due. */
void cgroup_members_update(struct cgroup_members *members, struct event_set *events,
                           struct session *session, uint64_t now);

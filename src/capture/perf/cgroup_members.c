#include "capture/perf/cgroup_members.h"

#include "base/clock.h"
#include "capture/perf/record.h"
#include "capture/process/cgroup.h"

#include <errno.h>

#define LISTING_INTERVAL (100 * NS_PER_MS)

void cgroup_members_deinit(struct cgroup_members *members)
{
    map_deinit(&members->known);
    vector_deinit(&members->unscanned);
}

/* Gives the first refusal. */
static struct error *add_newcomers(struct cgroup_members *members, struct event_set *events,
                                   struct session *session, u32_vector *added)
{
    AUTO(vector_deinit) u32_vector pids = {0};
    struct map listed = {0};
    struct error *refusal = NULL;
    cgroup_list_processes(events->cgroup_folder, &pids);
    vector_for_each(pid, &pids) {
        if (map_at(&listed, *pid)->value++ || map_find(&members->known, *pid) ||
            *pid == (uint32_t)getpid())
            continue;
        struct error *error = event_set_add_process(events, *pid);
        if (!error)
            vector_push(added, *pid);
        else if (error->number == ESRCH)
            error_destroy(error);
        else
            refusal = error_first(refusal, error);
    }
    map_deinit(&members->known);
    members->known = listed;
    if (refusal)
        recording_add_note(
            session->recording,
            "some of the cgroup's processes could not be sampled; root can sample all");
    return refusal;
}

struct error *cgroup_members_begin(struct cgroup_members *members, struct event_set *events,
                                   struct session *session)
{
    AUTO(vector_deinit) u32_vector added = {0};
    struct error *refusal = add_newcomers(members, events, session, &added);
    if (added.count)
        error_discard(TAKE(refusal));
    return refusal;
}

void cgroup_members_note(struct cgroup_members *members, const struct perf_event_header *record)
{
    struct perf_task task;
    if (record->type == PERF_RECORD_FORK && perf_decode_task(perf_record_at(record), &task))
        map_at(&members->known, task.pid);
}

void cgroup_members_update(struct cgroup_members *members, struct event_set *events,
                           struct session *session, uint64_t now)
{
    /* A newcomer may be a child so new that its birth had not been read. By now it has, and a scan
     * before that would have put its present mappings under its earlier samples. */
    vector_for_each(pid, &members->unscanned)
        if (!tracker_find_process(session->tracker, *pid))
            error_discard(tracker_scan(session->tracker, *pid, now));
    members->unscanned.count = 0;
    if (now < members->next_listing)
        return;
    members->next_listing = now + LISTING_INTERVAL;
    error_discard(add_newcomers(members, events, session, &members->unscanned));
    events->may_overlap |= members->unscanned.count > 0;
}

#include "capture/wall/round.h"

#include "base/clock.h"
#include "capture/wall/blocked.h"
#include "capture/wall/lock.h"
#include "capture/wall/runnable.h"
#include "capture/wall/stops.h"
#include <errno.h>
#include <string.h>

/* A thread that sleeps on is settled this seldom, unless someone is watching the recording grow. */
#define IDLE_SETTLING_INTERVAL (400 * NS_PER_MS)
/* A first look at thousands of threads takes so long that others could come and go meanwhile. */
#define LONGEST_BLIND_SPELL (25 * NS_PER_MS)

enum {
    /* After a late round, a stack that may have changed meanwhile stands for this many periods. */
    LONGEST_WEIGHT = 4,
    /* A stack may be cut only because news of a mapping had not arrived yet. */
    RETRIES_OF_CUT_STACK = 2,
    /* A tripwire costs as much as some tens of readings, so only many idle threads are worth it. */
    THREADS_FOR_WIRES = 64,
    IDLE_ROUNDS_FOR_WIRE = 4,
    WIRES_A_ROUND = 100,
    ROUNDS_TO_TRUST_WIRE = 128,
};

/* What one round knows of one thread. */
struct visit {
    struct watch *watch;
    struct watched_thread *thread;
    enum round_kind kind;
    size_t wire_limit; /* for this round */
    uint64_t now, elapsed;
    struct schedstat counters;
    struct thread_stat stat;
};

static void mark_gone(struct visit *visit)
{
    if (visit->watch->stopper) /* nothing else will tell the tracker that it ever was */
        watch_tracked(visit->watch, visit->thread);
    visit->thread->gone_at = visit->now - visit->elapsed / 2;
}

/* Only a thread that has ended is dropped. Want of descriptors or memory costs it one look. */
static void handle_failure(struct visit *visit)
{
    visit->thread->idle_rounds = 0;
    if (errno == ESRCH || errno == ENOENT)
        mark_gone(visit);
    else
        recording_add_to_counter(visit->watch->recording, "failed_reads", 1);
}

static void follow_name(struct visit *visit)
{
    struct watch *watch = visit->watch;
    struct watched_thread *thread = visit->thread;
    if (!strcmp(thread->name, visit->stat.name))
        return;
    memcpy(thread->name, visit->stat.name, sizeof(thread->name));
    struct tracked_thread *tracked = watch->stopper ? watch_tracked(watch, thread) : NULL;
    if (tracked)
        tracker_rename(watch->tracker, tracked, thread->name);
    bool wanted = capture_wants_thread(watch->session->request, thread->name);
    /* A new thread has its creator's name for a moment; an old one counts from its renaming. */
    if (wanted && !thread->wanted && visit->now - thread->sheet.start > IDLE_SETTLING_INTERVAL)
        watch_restart_clock(watch, thread, visit->now, thread->ledger.phase);
    thread->wanted = wanted;
}

/* Without perf_event nothing reports an exec. Any thread's stat shows it, and the first to be read
 * may be of one that the new program has started. */
static void follow_exec(struct visit *visit)
{
    struct watch *watch = visit->watch;
    uint64_t image = visit->stat.image;
    struct watched_thread *leader = map_pointer(&watch->threads, visit->thread->pid);
    if (!watch->stopper || !image || !leader)
        return;
    if (leader->image && leader->image != image &&
        tracker_find_process(watch->tracker, leader->pid))
        watch_follow_exec(watch, leader, visit->now);
    leader->image = image;
}

static bool read_stat(struct visit *visit)
{
    if (!thread_files_stat(&visit->thread->files, &visit->stat)) {
        handle_failure(visit);
        return false;
    }
    if (visit->stat.state == 'Z' || visit->stat.state == 'X') {
        mark_gone(visit);
        return false;
    }
    follow_exec(visit);
    follow_name(visit);
    return true;
}

static void extend_standing(struct visit *visit)
{
    if (visit->thread->standing.owner_address)
        lock_update_holder(visit->watch, visit->thread);
    watch_add_standing(visit->thread, visit->elapsed);
}

static void sight_blocked(struct visit *visit, bool ran, bool still)
{
    struct watched_thread *thread = visit->thread;
    struct standing_wait *standing = &thread->standing;
    unsigned retries = still ? standing->retries + 1 : 0;
    thread->certainly_blocked = thread->sheet.spent[STATE_BLOCKED];
    if (still && (standing->sighting.end == STACK_COMPLETE || retries > RETRIES_OF_CUT_STACK)) {
        extend_standing(visit);
        return;
    }
    const struct standing_wait before = *standing;
    if (visit->watch->running_only)
        *standing =
            (struct standing_wait){.sighting.state = STATE_BLOCKED, .counters = visit->counters};
    else if (!blocked_sight(visit->watch, thread, visit->stat.state))
        return;
    standing->retries = retries;
    uint64_t weight =
        ran ? MIN(visit->elapsed, LONGEST_WEIGHT * visit->watch->period) : visit->elapsed;
    /* The thread has not moved, so the better stack is that of the earlier rounds too. */
    if (still && standing->sighting.end == STACK_COMPLETE &&
        schedstat_equal(&standing->counters, &before.counters))
        weight += ledger_retract(&thread->ledger, &before.sighting, before.total_weight);
    watch_add_standing(thread, weight);
}

static void look_closely(struct visit *visit, bool ran, bool still)
{
    struct watch *watch = visit->watch;
    struct watched_thread *thread = visit->thread;
    uint64_t arrivals = visit->counters.arrivals - thread->sheet.last.arrivals;
    /* A stop of footfall's own is no wait of the program's. */
    bool may_be_ours = thread->stops.pending || watch->session->request->deep_stacks;
    bool active = visit->stat.state == 'R' || (visit->stat.state == 't' && may_be_ours);
    timesheet_update(&thread->sheet, visit->now, &visit->counters,
                     active ? ACTIVITY_ACTIVE : ACTIVITY_BLOCKED);
    thread->has_run |= ran || active;
    thread->asleep_until = active ? MIN(thread->asleep_until, visit->now) : UINT64_MAX;
    runnable_sight(watch, thread, arrivals, visit->elapsed);
    if (!still)
        thread->standing.sighting.weight = 0;
    if (!active)
        sight_blocked(visit, ran, still);
    if (watch->stopper && active && !still && visit->kind != ROUND_LAST)
        stops_request(watch, thread, &visit->stat,
                      MIN(visit->elapsed, LONGEST_WEIGHT * watch->period));
}

static bool is_due(const struct visit *visit, bool still)
{
    const struct session_observer *observer = visit->watch->session->observer;
    if (visit->kind != ROUND_SETTLING)
        return visit->kind == ROUND_LAST;
    return !still || visit->thread->has_run || (observer && observer->tick) ||
           visit->now - visit->thread->settled_at >= IDLE_SETTLING_INTERVAL;
}

static void consider_wire(struct visit *visit)
{
    struct watch *watch = visit->watch;
    struct watched_thread *thread = visit->thread;
    if (thread->idle_rounds < IDLE_ROUNDS_FOR_WIRE || thread->wire.page ||
        watch->wire_count >= MIN(visit->wire_limit, watch->wire_limit))
        return;
    if (tripwire_lay(&thread->wire, thread->tid))
        watch->wire_count++;
    else if (errno != ESRCH)
        watch->wire_limit = watch->wire_count;
}

/* A thread that slept through the last round, and has had no CPU since, needs no look at all. It
 * still gets one now and then, since a wire stays with a thread whose number exec takes over. */
static bool sleeps_on(struct visit *visit)
{
    struct watched_thread *thread = visit->thread;
    if (tripwire_check(&thread->wire) || thread->idle_rounds % ROUNDS_TO_TRUST_WIRE == 0 ||
        !thread->sheet.blocked || !thread->standing.sighting.weight ||
        thread->standing.owner_address || is_due(visit, true))
        return false;
    thread->idle_rounds++;
    thread->slept_until = visit->now;
    return true;
}

static void visit_thread(struct visit *visit)
{
    struct watched_thread *thread = visit->thread;
    watch_catch_up(thread);
    visit->counters = thread->sheet.last;
    bool readable = !thread->wanted || thread_files_schedstat(&thread->files, &visit->counters);
    visit->now = clock_now();
    visit->elapsed = visit->now - MIN(visit->now, thread->sheet.last_time);
    if (!readable) {
        handle_failure(visit);
        return;
    }
    if (!thread->wanted) {
        thread->sheet.last_time = visit->now;
        thread->idle_rounds = 0;
        if (visit->kind != ROUND_PLAIN || visit->now - thread->sheet.start < IDLE_SETTLING_INTERVAL)
            read_stat(visit);
        return;
    }

    const struct standing_wait *standing = &thread->standing;
    bool ran = !schedstat_equal(&visit->counters, &thread->sheet.last);
    bool still =
        standing->sighting.weight && schedstat_equal(&visit->counters, &standing->counters);
    bool due = is_due(visit, still);
    thread->idle_rounds = still && thread->sheet.blocked ? thread->idle_rounds + 1 : 0;
    consider_wire(visit);
    if (still && thread->sheet.blocked && !due) {
        timesheet_update(&thread->sheet, visit->now, &visit->counters, ACTIVITY_UNCHECKED);
        extend_standing(visit);
    } else if (read_stat(visit) && thread->wanted) {
        look_closely(visit, ran, still && standing->sighting.weight);
        if (due && visit->kind != ROUND_LAST)
            watch_settle(visit->watch, thread, visit->now);
    }
}

static void remove_gone(struct watch *watch, struct watched_thread *thread)
{
    uint32_t tid = thread->tid;
    thread_id id = thread->id;
    uint64_t end = thread->gone_at;
    watch_remove(watch, thread, end);
    struct tracked_thread *tracked = tracker_find_thread(watch->tracker, tid);
    if (tracked && tracked->id == id)
        tracker_exit(watch->tracker, tracked, end);
}

void round_run(struct watch *watch, struct roster *roster, enum round_kind kind)
{
    /* `gone` are those that the last round missed. perf_event has had its chance to say when they
     * ended. */
    AUTO(vector_deinit) thread_vector threads = {0}, gone = {0};
    if (kind != ROUND_LAST)
        roster_update(roster, watch);
    watch_list(watch, &threads);
    bool lays_wires = kind != ROUND_LAST && threads.count >= THREADS_FOR_WIRES;
    size_t wire_limit = lays_wires ? watch->wire_count + WIRES_A_ROUND : 0;
    uint64_t now = clock_now(), next_search = now + LONGEST_BLIND_SPELL;
    vector_for_each(thread, &threads) {
        struct visit visit = {watch, *thread, kind, wire_limit, now};
        if (visit.thread->gone_at)
            vector_push(&gone, visit.thread);
        else if (!sleeps_on(&visit))
            visit_thread(&visit);
        now = visit.now;
        if (now >= next_search && kind != ROUND_LAST) {
            roster_update(roster, watch);
            next_search = clock_now() + LONGEST_BLIND_SPELL;
        }
    }
    vector_for_each(thread, &gone)
        remove_gone(watch, *thread);
}

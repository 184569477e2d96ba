/*
 * Wall-clock sampling. In each round every thread's scheduler counters are read from /proc, which
 * measures its time in each state (timesheet.h). Stacks are sighted in a different way for each:
 *
 *     blocked   read from its memory while it sleeps (blocked.h)
 *     running   perf_event's timer, or where that is denied a brief stop (stops.h)
 *     runnable  the stack that it was woken with, or was switched out with (runnable.h)
 *
 * The ledger then shares each state's time among its sightings (ledger.h). This header is the state
 * that those parts share.
 */
#pragma once

#include "capture/session.h"
#include "capture/wall/ledger.h"
#include "capture/wall/switch_log.h"
#include "capture/wall/system_call.h"
#include "capture/wall/thread_files.h"
#include "capture/wall/tripwire.h"
#include "recording/tracker/stack_walk.h"

/* A stack that a thread is known to have had when it blocked at this place. */
struct known_wait {
    uint64_t sp, pc;
    struct walked_stack stack;
    /* A wait on a futex is the commonest by far, and is the same each time it is for the same word.
     */
    uint64_t futex;
    struct sample futex_sighting;
    uint64_t owner_address;
};

/* What holds for as long as a blocked thread does not run. */
struct standing_wait {
    struct sample sighting; /* its weight is 0 if there is none */
    struct schedstat counters;
    uint64_t owner_address; /* where its lock records the holder, or 0 */
    uint64_t total_weight;  /* of its sightings */
    unsigned retries;       /* of a stack that came out cut */
};

/* What stops.c keeps for a thread. */
struct stop_history {
    bool pending, refused;
    uint64_t count;
    uint64_t spared_until, spared_for;
    size_t copy_size;
    uint64_t other_stack;
    uint64_t user_ticks, kernel_ticks, bytes, transfers; /* when its work was last judged */
    bool in_long_calls;
};

struct watched_thread {
    uint32_t pid, tid, inner_tid;
    thread_id id; /* none until the tracker knows it */
    char name[THREAD_NAME_SIZE];
    bool wanted;
    uint64_t image;   /* see thread_stat */
    uint64_t gone_at; /* or 0 */
    struct thread_files files;
    struct tripwire wire;
    unsigned idle_rounds; /* in a row in which its counters stood still */
    uint64_t slept_until; /* as its wire showed, which may be after its last reading */

    struct timesheet sheet;
    struct ledger ledger;
    uint64_t settled_at;
    bool has_run;                /* since then */
    uint64_t explained_runnable; /* the part of its runnable time that sightings were made for */
    uint64_t sleeps, certainly_blocked; /* voluntary switches, and blocked ns, at the last audit */
    uint64_t asleep_until;              /* it may have slept up to this time since then; or 0 */

    struct standing_wait standing;

    struct switch_log switches;
    struct switch_probe *probe;
    uint64_t in_windows_until;
    uint64_t unsighted; /* runnable ns since its last sample at a switch */
    bool shuns_probe, shuns_windows;
    struct stop_history stops;

    struct known_wait known_waits[12];
    size_t known_wait_count; /* ever added: the oldest is overwritten */
    size_t copy_size;
};

typedef VECTOR(struct watched_thread *) thread_vector;

struct watch {
    struct session *session;
    struct recording *recording;
    struct tracker *tracker;
    uint64_t period;   /* ns */
    uint64_t deadline; /* no sample lies beyond it */
    uint64_t seed;
    bool running_only; /* --cpu */
    bool sees_kernel;  /* perf_event does */
    int descriptor_ceiling;

    struct map threads; /* tid -> struct watched_thread */
    bool needs_scan;    /* there may be threads that it has not been told of */
    struct stack_walker *walker;
    struct perf_sampler *sampler; /* either this */
    struct stopper *stopper;      /* or this */
    struct blocked_reader *blocked;
    struct switch_windows *windows; /* or NULL */
    struct call_sites call_sites;
    size_t probe_count;
    size_t wire_count, wire_limit; /* the limit falls to what locked memory allows */
    void *record_room;             /* for the probes */
    struct map refreshed;          /* pid -> when its mappings may next be read from /proc */
    sample_vector samples;
};

/* Begins to watch a thread that is not yet watched. `start` is when it was created, or 0 to count
 * from now. NULL if it has ended. */
struct watched_thread *watch_add(struct watch *watch, uint32_t pid, uint32_t tid, uint64_t start);
/* Writes the thread's last samples and frees it. `end` is 0 if recording never began. */
void watch_remove(struct watch *watch, struct watched_thread *thread, uint64_t end);

/* Appends every watched thread, for work that adds or removes some. */
void watch_list(const struct watch *watch, thread_vector *threads);

/* Counts the thread's time afresh from `start`, which is about now. */
void watch_restart_clock(struct watch *watch, struct watched_thread *thread, uint64_t start,
                         uint64_t phase);

/* The thread as the tracker has it, which is told of it if need be. NULL if it has ended. */
struct tracked_thread *watch_tracked(struct watch *watch, struct watched_thread *thread);

/* Forgets the ids that a thread holds, after exec or recording_clear(). */
void watch_forget_ids(struct watch *watch, struct watched_thread *thread);

/* Tells the tracker of an exec that nothing reported. */
void watch_follow_exec(struct watch *watch, struct watched_thread *leader, uint64_t now);

/* Sights its standing wait once more, as of its last reading. */
void watch_add_standing(struct watched_thread *thread, uint64_t weight);

/* Accounts for the rounds that it is known to have slept through. */
void watch_catch_up(struct watched_thread *thread);

/* Writes the samples that are due. */
void watch_settle(struct watch *watch, struct watched_thread *thread, uint64_t now);

/* Reads a process's mappings again, unless that has taken too much time of late. */
bool watch_refresh_mappings(struct watch *watch, uint32_t pid);

/* Walks a stack, once more with fresh mappings if it leads outside those that are known. */
struct walked_stack watch_walk(struct watch *watch, struct tracked_process *process,
                               const struct unwind_input *input);

/* Keeps registers and stack bytes if --raw-stack asks for them, and gives the row or 0. */
uint32_t watch_keep_raw(struct watch *watch, const struct unwind_input *input);

/* Tells the user once, now and in the recording, why a process's stacks cannot be seen. */
void watch_note_refusal(struct watch *watch, const struct error *refusal);

/* Keeps the tracker up to date from perf's records of threads, names and mappings. */
#pragma once

#include "capture/perf/event_set.h"
#include "capture/perf/listener.h"

struct departure {
    uint32_t tid;
    uint64_t time;
};

/* Set the first two fields and zero the rest. */
struct perf_tasks {
    struct session *session;
    const struct perf_listener *listener;
    /* Where whole CPUs are sampled, a thread's last samples come after the record of its exit. */
    VECTOR(struct departure) departures;
    struct map unmapped; /* the pids that have called exec, and have no code yet */
    struct map loading;  /* likewise, and have not been seen to run yet */
    uint64_t loss_time;  /* of the last loss of records, or 0 */
    struct map scanned;  /* pid -> when it was last scanned because of one */
    /* Id 0 is the idle task's, but also that of every task outside footfall's pid namespace. So no
     * name or mapping that is reported under it can be believed. */
    const char *name_of_zero;
};

void perf_tasks_deinit(struct perf_tasks *tasks);

/* Adds what already runs, of all that the events cover. */
MUST_CHECK struct error *perf_tasks_begin(struct perf_tasks *tasks, const struct event_set *events);

/* Takes any record but a sample. */
void perf_tasks_take(struct perf_tasks *tasks, const struct perf_event_header *record,
                     const struct perf_origin *origin);

/* The thread that a record came from. A process new to the tracker is looked up in /proc. */
struct tracked_thread *perf_tasks_thread(struct perf_tasks *tasks,
                                         const struct perf_origin *origin);

/* Sees why each walk ended, and tells whether the sample fell between the moment at which exec
 * discards a program and the first instruction of the next. Then there are no user frames
 * to miss. */
bool perf_tasks_is_loading(struct perf_tasks *tasks, uint32_t tid, enum stack_end end);

/* Records were dropped, so each process is scanned again before its next sample. */
void perf_tasks_note_loss(struct perf_tasks *tasks, uint64_t time);

/* Ends the threads that exited before `time`, by enough that no sample of theirs can follow. */
void perf_tasks_settle(struct perf_tasks *tasks, uint64_t time);

/*
 * Turns a sample into a stack. The kernel's copy is the base of it. The process's memory gives the
 * rest: an interpreter's frames, and the outer part of a deep stack.
 */
#pragma once

#include "capture/perf/deep_stacks.h"
#include "capture/perf/snapshot_readers.h"
#include "capture/perf/stack_holes.h"

struct sample_stacks {
    struct session *session;
    struct event_set *events;
    struct stack_walker *walker;
    struct stack_holes holes;
    struct outer_stacks outer;
    struct snapshot_readers *readers; /* once an interpreter or a deep thread has been seen */
};

/* `stacks` must not move, and `events` must stay open until sample_stacks_deinit(). */
void sample_stacks_init(struct sample_stacks *stacks, struct session *session,
                        struct event_set *events);
void sample_stacks_deinit(struct sample_stacks *stacks);

/* Follows the processes that have gained or lost a runtime. Call it after each round of records. */
void sample_stacks_update(struct sample_stacks *stacks);

/* Whether samples need memory that can be read only while their process lives. */
bool sample_stacks_reads_memory(const struct sample_stacks *stacks);

/* What was read of the thread at the sample, which may give it a new name. Ask in order of time. */
struct sample_snapshot sample_stacks_snapshot(struct sample_stacks *stacks,
                                              struct tracked_thread *thread,
                                              const struct perf_origin *origin);

/* `deep` is NULL unless the sample's thread may be stopped. */
struct walked_stack sample_stacks_walk(struct sample_stacks *stacks, struct tracked_thread *thread,
                                       const struct perf_sample *sample,
                                       const struct sample_snapshot *snapshot,
                                       struct deep_stacks *deep);

/* The thread has exited or called exec. */
void sample_stacks_forget(struct sample_stacks *stacks, uint32_t tid);

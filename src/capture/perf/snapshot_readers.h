/*
 * Reads an interpreter's frames and the outer part of a deep stack at the moment of each sample,
 * though the kernel copies neither and nothing stops the thread.
 *
 * Each CPU has a reader that is bound to it, and the kernel signals that reader at each sample
 * there. So the reader takes the CPU from the sampled thread before that runs another instruction,
 * and gives it back some microseconds later. Where the scheduler does not oblige, the snapshot is
 * of a later moment, and says so.
 */
#pragma once

#include "capture/perf/event_set.h"
#include "capture/perf/outer_stacks.h"
#include "capture/perf/record.h"
#include "capture/runtime/snapshot.h"

/* All zeroes is an empty one. */
struct sample_snapshot {
    uint64_t time; /* of its sample */
    struct runtime_snapshot runtime;
    struct stack_pages pages;
};

void sample_snapshot_deinit(struct sample_snapshot *snapshot);

struct snapshot_readers;

/* The arguments must outlive the result. */
MUST_CHECK struct error *snapshot_readers_create(struct event_set *events,
                                                 struct runtime_instances *instances,
                                                 struct outer_stacks *outer,
                                                 struct snapshot_readers **readers);
void snapshot_readers_destroy(struct snapshot_readers *readers);

/* The snapshot that belongs to a sample, or an empty one. Ask in order of time. */
struct sample_snapshot snapshot_readers_take(struct snapshot_readers *readers,
                                             const struct perf_origin *origin);

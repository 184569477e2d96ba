/*
 * A thread that does nothing but empty the rings into a queue, in order of time. A sample takes
 * 64 KB of a ring whatever its depth, so a ring holds only milliseconds: the queue, which keeps
 * just the used bytes, is what lets the recorder pause to read a binary or to write its file.
 *
 * A round reads the clock and then takes the records older than that from every ring. Whatever such
 * a record depends on, such as the mapping that a sample lies in, was written before it.
 */
#pragma once

#include "base/error.h"
#include "capture/perf/ring.h"

struct drain_source {
    int descriptor; /* readable when the ring has filled to its mark */
    struct perf_ring ring;
};

struct drain;

/* The sources must outlive it. With `prompt`, any record at all makes the descriptor readable. */
MUST_CHECK struct error *drain_create(struct drain_source *sources, size_t count, uint64_t period,
                                      bool prompt, struct drain **drain);
void drain_destroy(struct drain *drain);

int drain_descriptor(const struct drain *drain);

struct drain_outcome {
    uint64_t time;                            /* all that is older has been delivered */
    uint64_t dropped_samples, dropped_others; /* because the queue was full */
};

/* Runs a round of its own, then passes on the whole queue. */
struct drain_outcome drain_deliver(struct drain *drain,
                                   void (*deliver)(void *context,
                                                   const struct perf_event_header *record),
                                   void *context);

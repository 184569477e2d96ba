/* What a sampler tells the capture that owns it. */
#pragma once

#include "capture/perf/record.h"
#include "recording/tracker/tracker.h"

/* Any may be NULL. Threads that --threads leaves out get no samples, but all the rest. */
struct perf_listener {
    /* `sample` is ready for recording_add_sample(), with the events numbered in the order of the
     * options; `source` is what it was made of. */
    void (*sample)(void *context, struct tracked_thread *thread, struct sample *sample,
                   const struct perf_sample *source);
    /* A thread was created or has called exec, and the tracker knows. Not for those that exist at
     * the start. An exec ends the process's other threads, and may move this one in memory. */
    void (*began)(void *context, struct tracked_thread *thread, uint64_t time);
    /* A thread has exited; the tracker forgets it on return. */
    void (*ended)(void *context, struct tracked_thread *thread, uint64_t time);
    /* A thread has arrived on a CPU, or left it runnable or blocked. */
    void (*switched)(void *context, uint32_t tid, uint64_t time, enum thread_state state);
    /* Records of any kind were dropped shortly before `time`. */
    void (*lost)(void *context, uint64_t count, uint64_t time);
    void *context;
};

/*
 * Samples a session's target through perf_event, keeps the tracker up to date, and hands over
 * unwound samples in order of time. A thread of its own empties the kernel's rings; everything else
 * happens on the caller's thread, inside perf_sampler_collect().
 *
 *     session_prepare_command(), if there is one
 *     perf_sampler_create(); session_begin(); perf_sampler_start(); launch_release()
 *     until the end: poll perf_sampler_descriptor() with a time limit; perf_sampler_collect()
 *     perf_sampler_stop(); perf_sampler_destroy()
 */
#pragma once

#include "capture/perf/listener.h"
#include "capture/perf/open.h"
#include "capture/perf/record.h"
#include "capture/session.h"

/* The part of COUNTER_LOST that was dropped by the recorder's queue rather than by the kernel. */
#define COUNTER_LOST_IN_QUEUE "lost_in_queue"

struct perf_sampler_options {
    const char *event;  /* by perf's name; NULL for cycles, else cpu-clock */
    uint64_t frequency; /* Hz, or 0 with a period */
    uint64_t period;
    bool prompt; /* deliver each sample at once, rather than in cheaper batches */
    struct perf_listener listener;
    const string_vector *other_events; /* or NULL */
};

/* What the kernel agreed to. */
struct perf_sampler_facts {
    const char *event, *unit;
    uint64_t frequency, period; /* one is 0 */
    bool sees_kernel;           /* else there are no samples while a thread is in the kernel */
    size_t event_count;         /* that were opened, and not inherited */
};

struct perf_sampler;

/* Opens the events for the request's command, pids, cgroup or machine. The request's `threads`,
 * `exclude_threads`, `raw_stack` and `deep_stacks` apply as well. See perf_is_denied(). */
MUST_CHECK struct error *perf_sampler_create(struct session *session,
                                             const struct perf_sampler_options *options,
                                             struct perf_sampler **sampler);
void perf_sampler_destroy(struct perf_sampler *sampler);

const struct perf_sampler_facts *perf_sampler_facts(const struct perf_sampler *sampler);

/* Adds a row for each event to the recording. */
void perf_sampler_add_events(const struct perf_sampler *sampler);

/* Scans what already runs into the tracker, and begins to sample; a command, from its exec. */
MUST_CHECK struct error *perf_sampler_start(struct perf_sampler *sampler);

/* Readable when enough waits that perf_sampler_collect() should not be put off. Do not read it. */
int perf_sampler_descriptor(const struct perf_sampler *sampler);

/* How many nanoseconds to wait for that at most. */
uint64_t perf_sampler_patience(const struct perf_sampler *sampler);

/* Delivers everything that has happened up to the time that it returns, which is about now. */
uint64_t perf_sampler_collect(struct perf_sampler *sampler);

/* In place of launch_poll(), which would take away the stops that --deep-stacks waits for. */
bool perf_sampler_command_ended(struct perf_sampler *sampler);

/* Ends sampling, delivers the rest, and has then counted all that was lost or throttled. */
void perf_sampler_stop(struct perf_sampler *sampler);

/*
 * The perf events that cover a target, and the one ring for each CPU that they share. A command, a
 * cgroup or the machine needs an event for each CPU, and running processes need that for each
 * thread. Threads and children that begin later inherit theirs.
 */
#pragma once

#include "capture/perf/drain.h"
#include "capture/perf/event_choice.h"
#include "capture/session.h"

struct opened_event {
    int descriptor;
    uint16_t event; /* 0 for the first, else its place among the others, from 1 */
    size_t ring;    /* its index in `cpus` */
};

struct event_totals {
    uint64_t running_ns; /* that the target spent on a CPU */
    uint64_t lost;       /* 0 before Linux 6.0 */
};

/* All zeroes is an empty set. */
struct event_set {
    struct perf_event_attr attributes; /* as the kernel accepted them */
    const char *name;
    uint64_t frequency; /* or 0 */
    chosen_event_vector others;
    struct map event_of_id; /* a sample's id -> its event, unless that is the first */
    bool kernel_denied;
    bool rings_limited; /* by the limit on locked memory */
    /* A thread began while the events were being opened, so it may have two of them. */
    bool may_overlap;
    u32_vector processes; /* of -p, with their descendants */
    char *cgroup_folder;
    bool by_process; /* the cgroup cannot be sampled as one, so its processes must be added */
    u32_vector cpus;
    VECTOR(struct drain_source) sources; /* one for each of `cpus` */
    VECTOR(struct opened_event) descriptors;
    u32_vector signalled;       /* for each of `cpus`, the thread that its samples signal, or 0 */
    struct event_totals closed; /* of the events of processes that have ended */
    size_t count_after_closing;
};

/* The set must be closed whether or not this fails. */
MUST_CHECK struct error *event_set_open(struct event_set *set, const struct session *session,
                                        const struct event_options *asked);
void event_set_close(struct event_set *set);

/* Begins to sample one more process, where `by_process` is set. */
MUST_CHECK struct error *event_set_add_process(struct event_set *set, uint32_t pid);

void event_set_enable(struct event_set *set, bool enabled);

/* From now on, each sample on cpus[index] sends SIGIO to one of footfall's threads. */
void event_set_signal_samples(struct event_set *set, size_t index, pid_t tid);

/* Opens an event that writes to the ring of cpus[index]. -1, with errno set, on failure. */
int event_set_open_beside(const struct event_set *set, const struct perf_event_attr *attributes,
                          int pid, size_t index, unsigned long flags);

/* For perf_parse_sample(): the period of all samples, or 0 if each holds its own. */
static inline uint64_t event_set_record_period(const struct event_set *set)
{
    return set->attributes.sample_type & PERF_SAMPLE_PERIOD ? 0 : set->attributes.sample_period;
}

/* The time that a sample stands for, or 0 for an event that does not follow time. */
uint64_t event_set_period_ns(const struct event_set *set);

struct event_totals event_set_totals(const struct event_set *set);

/* How soon the recorder's own threads get a CPU when they are woken. */
#pragma once

#include "base/common.h"

/* Since Linux 6.12 a thread with short time slices is woken ahead of busy ones, with no greater
 * share of the CPU. Older kernels ignore the request. Threads made later have the usual slice. */
void scheduling_ask_for_short_slices(uint64_t nanoseconds);

/* Puts the calling thread ahead of every ordinary one. False without the privilege for that. */
bool scheduling_ask_for_real_time(void);

/* The kernel's struct sched_attr, whose header clashes with the C library's. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

/* Has the calling thread woken as nearly on time as it may be: in real time, else with short slices
 * and the result false.
 * Threads that it starts meanwhile inherit that. */
bool scheduling_hurry(uint64_t slice, struct scheduling *usual);
void scheduling_restore(const struct scheduling *usual);

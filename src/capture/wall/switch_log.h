/*
 * Sights a thread that is waiting for a CPU. /proc shows nothing of such a thread, but with
 * privilege perf_event can sample it as it is switched out, and say when it is switched in. This
 * turns those records into sightings, whether they come from a probe or from a window.
 */
#pragma once

#include "capture/perf/record.h"
#include "capture/wall/ledger.h"

struct watch;
struct watched_thread;

/* All zeroes is the log of a thread that has not been seen to switch. */
struct switch_log {
    /* The present or last time off a CPU. */
    uint64_t out_since; /* 0 while it is on one, or if that is not known */
    bool preempted;
    struct sample sighting; /* `count` is the switches that it stands for, or 0 if not sampled */
    uint64_t unsampled;     /* switches since the last sample */

    /* Each record stands for so many, where only a part of the time is watched. 0 between windows.
     */
    double scale;
    /* The scheduler's runnable time, less the time spent preempted: the delay after wake-ups. */
    int64_t wake_delay;
    uint64_t wakes;              /* sleeps that have ended since the delay was last shared out */
    sample_vector sampled_wakes; /* those of them that have a stack */
};

void switch_log_deinit(struct switch_log *log);

/* A sample comes just before the record of the same switch out. It stands for up to `most`
 * switches, and for at least `least`. */
void switch_log_sample(struct watch *watch, struct watched_thread *thread,
                       const struct perf_sample *source, uint64_t least, uint64_t most);
void switch_log_switch(struct watched_thread *thread, uint16_t flags, uint64_t time);

/* Some switches go unrecorded from here on. That makes for fewer sightings, and loses no time. */
void switch_log_gap(struct switch_log *log);

/* Accounts for the present time off a CPU up to `time`. */
void switch_log_account(struct watched_thread *thread, uint64_t time);

/* Which sleep a delay followed is not known, so those that have just ended share it evenly. */
void switch_log_share_wake_delay(struct watched_thread *thread);

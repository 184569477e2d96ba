/*
 * A perf event of one thread's own, which reports all its switches to its log (switch_log.h). A
 * sample costs the thread some microseconds, so one that switches often has only every Nth switch
 * sampled.
 */
#pragma once

#include "capture/wall/watch.h"

/* Does nothing if the thread has a probe or cannot have one. */
void switch_probe_open(struct watch *watch, struct watched_thread *thread);
void switch_probe_close(struct watch *watch, struct watched_thread *thread);

/* Adds sightings for the switches since the last call. `queued` is the runnable time that the
 * scheduler has counted meanwhile. It may close the probe. */
void switch_probe_drain(struct watch *watch, struct watched_thread *thread, uint64_t queued);

/* Sights running threads by brief stops, where perf_event is denied: which to stop, and what for.
 */
#pragma once

#include "capture/wall/watch.h"

/* For a thread that a round found on a CPU or waiting for one. The sighting will have `weight`. */
void stops_request(struct watch *watch, struct watched_thread *thread,
                   const struct thread_stat *stat, uint64_t weight);

/* Turns the stops that are over into sightings. */
void stops_collect(struct watch *watch);

/* The thread was seen blocked in a call. A stop would cut a large write short. */
void stops_saw_call(struct watched_thread *thread, const char *name,
                    const struct kernel_entry *entry);

/*
 * Reports the switches of threads that switch very often to their logs (switch_log.h), for a short
 * window of time now and then.
 *
 * A probe would cost such threads dearly, and even once it is closed: between threads whose events
 * are all inherited from the same parent the kernel leaves the events in place, and otherwise it
 * takes each out and puts it in again at every switch. So this event is inherited too, and enabled
 * for all threads at once.
 */
#pragma once

#include "capture/wall/watch.h"

/* Call it before the command starts. NULL if the target has too many threads for that, or the
 * event cannot be had. */
struct switch_windows *switch_windows_create(const struct watch *watch);
void switch_windows_destroy(struct switch_windows *windows);

/* Has the thread served for the next while. */
void switch_windows_enlist(struct watch *watch, struct watched_thread *thread, uint64_t now);

/* When switch_windows_advance() next has something to do; UINT64_MAX if it has nothing. */
uint64_t switch_windows_next(const struct watch *watch);

/* Opens or closes a window, if it is time. Closing adds the sightings. */
void switch_windows_advance(struct watch *watch, uint64_t now);

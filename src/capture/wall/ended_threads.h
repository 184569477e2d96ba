/*
 * A thread's counters end with it, so no look can make up for the rounds that it missed just
 * before. Those periods get their states from perf_event's records of its context switches instead.
 */
#pragma once

#include "capture/wall/threads.h"

/* Follows a thread that began at `time` and is already gone, if it may have missed a round. */
void ended_threads_add(struct wall *wall, const struct tracked_thread *tracked, uint64_t time);

/* Call it at each switch, and at an exec or exit: the thread has been in its `switched_to` state
 * until `time`. Does nothing for a thread that a look can still find. */
void ended_threads_catch_up(struct wall *wall, struct wall_thread *thread, uint64_t time);

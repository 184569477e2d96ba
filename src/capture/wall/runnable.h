/*
 * Finds stacks for a thread's time in a CPU's queue, by the cheapest way that is open:
 *
 *     woken once since the last round   the stack that it was blocked with
 *     switching often, with privilege   sampled at switches, in short windows (switch_windows.h)
 *     otherwise, with privilege         sampled at switches, by a probe (switch_probe.h)
 *     without perf_event                the next stop (stops.h)
 *     else                              a neighbouring stack, marked as estimated
 */
#pragma once

#include "capture/wall/watch.h"

/* Call it after the timesheet's update, and while the wait that the thread was last seen in still
 * stands. It got a CPU `arrivals` times in the `elapsed` ns since its last round. */
void runnable_sight(struct watch *watch, struct watched_thread *thread, uint64_t arrivals,
                    uint64_t elapsed);

/*
 * The stack of a thread that a look could not copy, because it was running. It is taken a moment
 * later, by a timer (cpu_timer.h), or where perf_event is denied by a brief stop (stopper.h). A
 * stop also shows where a preempted thread is.
 */
#pragma once

#include "capture/wall/look.h"
#include <poll.h>

typedef VECTOR(struct pollfd) pollfd_vector;

/* Has the thread's next `count` samples await a stack. False if none can be had. */
bool running_stack_await(struct wall *wall, struct wall_thread *thread, const struct look *look,
                         uint64_t count);

/* An interpreter's frames are not in a timer's copy, and must be read before its thread runs on. So
 * for each such thread of a round, the sampler moves to its CPU, where the timer's wake-up preempts
 * it. Call the first after a round and the second before the next. */
void running_stack_intercept(struct wall *wall);
void running_stack_release_cpu(struct wall *wall);

/* Takes the stacks that have arrived. */
void running_stack_collect(struct wall *wall);

/* Appends the descriptors that tell of a timer which should be collected at once. */
void running_stack_list_descriptors(const struct wall *wall, pollfd_vector *descriptors);

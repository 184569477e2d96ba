/*
 * The kernel's copy of a stack ends at the first page that is not in memory, and a buffer that a
 * function never fills can leave such a page in the middle of a stack for good. Reading a byte of
 * it from outside maps the shared page of zeroes there, which the thread cannot notice and which
 * takes no memory. This needs the permission that ptrace needs; without it, the holes stay.
 */
#pragma once

#include "base/map.h"
#include "capture/perf/record.h"

/* All zeroes is an empty one. */
struct stack_holes {
    struct map prepared; /* the threads whose stacks were filled at their first sample */
};

void stack_holes_deinit(struct stack_holes *holes);

/* Sees each sample that has user state, and why its walk ended. */
void stack_holes_fill(struct stack_holes *holes, const struct perf_sample *sample,
                      enum stack_end end);

/* The thread has exited or called exec. */
void stack_holes_forget(struct stack_holes *holes, uint32_t tid);

/*
 * A timer that ticks faster than footfall can deliver its signals would keep a thread in its
 * handler for ever. So when ticks keep finding a thread in the same place, one is deferred: the
 * signal stays pending, blocked, for a moment. The thread's next stop unblocks it, and one is made
 * after any system call, which may have stopped the timer, or before one that could tell.
 */
#pragma once

#include "capture/trace/translate/control/space.h"

/* Of a thread whose delivery is being prepared: true if the signal is now blocked. */
bool deferral_begin(struct translated_thread *thread);
void deferral_end(struct translated_thread *thread);

/* Whether such a call could tell that a signal is blocked. */
bool deferral_would_show(uint32_t call_number);

/* Stops the threads whose tick has waited long enough. */
void deferral_check_deadlines(struct tracer *tracer, uint64_t now);

/*
 * Undoes what the kernel's single-stepping would leave in the program. A trap flag that reaches the
 * program's stack comes back with a later popf, and kills a thread that is no longer traced. And a
 * step with SIGTRAP blocked unblocks it for good, and takes away its handler.
 */
#pragma once

#include "capture/trace/step/step_engine.h"

/* Call it at each stop, while `thread` is still as it was let go. */
void step_hiding_note_stop(const struct stepped_thread *thread);

/* Call it as the thread enters a signal handler, once its position has been read. */
void step_hiding_note_handler(const struct stepped_thread *thread);

/* Call it before the thread is let go, while it still has its last motion. */
void step_hiding_prepare(struct stepped_thread *thread, enum motion motion);

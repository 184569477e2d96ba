/* A thread's way into the cache. */
#pragma once

#include "capture/trace/translate/control/space.h"

/* Sends a thread that is stopped outside the cache into it, or has it finish an interrupted call
 * first, or lets it go. */
void admit_thread(struct translated_thread *thread, struct user_regs_struct *registers,
                  struct trace_arrival arrival);

/* The system calls that the runtime asks about before it makes them. */
#pragma once

#include "capture/trace/translate/control/space.h"

/* Answers the thread, or requests a stop. True if instead the call has been failed in the kernel's
 * place, and the thread now asks as if it had returned. */
bool calls_handle_before(struct translated_thread *thread);

/* After one that was made outside the cache. */
void calls_finish_supervised(struct translated_thread *thread,
                             const struct user_regs_struct *after);

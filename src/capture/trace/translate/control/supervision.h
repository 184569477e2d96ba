/* What a thread cannot do in the cache, and does outside it under ptrace. */
#pragma once

#include "capture/trace/translate/control/space.h"

/* Takes a thread out of the cache for its stop action. `registers` are the program's. */
void supervision_run_action(struct translated_thread *thread, struct user_regs_struct *registers,
                            const struct position *position);

/* At the entry or the exit of a system call. */
void supervision_handle_call_stop(struct translated_thread *thread);

/* Takes a stopped thread out of the cache. */
#pragma once

#include "capture/trace/translate/control/space.h"

/* Makes `registers` the program's, here but not in the thread. False if it is lost. */
bool cache_exit_locate(const struct translated_thread *thread, struct user_regs_struct *registers,
                       struct position *position);

/* It will not go on from there: finishes what the runtime would have, and settles its log. */
enum trace_entry cache_exit_complete(struct translated_thread *thread,
                                     struct user_regs_struct *registers,
                                     const struct position *position);

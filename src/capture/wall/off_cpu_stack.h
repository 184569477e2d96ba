/* Unwinds the stack that a look has copied from a thread off its CPU, and names its wait. */
#pragma once

#include "capture/wall/look.h"

/* Sets the thread's `off_cpu`, or says that it has none. */
void off_cpu_stack_find(struct wall *wall, struct wall_thread *thread, const struct looks *looks,
                        const struct look *look);

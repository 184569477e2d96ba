/*
 * Attaching to a process whose earlier recorder was killed. Its threads still have that recorder's
 * %gs base, and those that have been blocked ever since are still in its runtime.
 */
#pragma once

#include "base/common.h"
#include <sys/user.h>

/* Makes `registers` the program's own. False if the thread must first run on for a while. */
bool dead_recorder_undo(uint32_t tid, struct user_regs_struct *registers);

/* Puts into words what a blocked thread waits for, from its system call's arguments. */
#pragma once

#include "capture/wall/wait_site.h"

/* Sets the cause in site->thread->off_cpu, and the thread's `holder_address`. */
void cause_find(const struct wait_site *site);

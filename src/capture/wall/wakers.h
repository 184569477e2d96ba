/* --wakers: turns the BPF program's report of a wake-up into a row of the recording. */
#pragma once

#include "capture/wall/threads.h"

/* A wakeup_handler, whose context is the struct wall. */
int wakers_take(void *context, void *record, size_t size);

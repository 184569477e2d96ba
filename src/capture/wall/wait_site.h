/* Where a thread is blocked: what cause.h and lock.h work from. */
#pragma once

#include "capture/wall/threads.h"

struct wait_site {
    struct wall *wall;
    struct wall_thread *thread;
    char state;       /* as in thread_stat */
    const char *call; /* or NULL */
    const struct kernel_entry *entry;
    size_t stack_size;                 /* bytes above sp that are taken to be its stack */
    const unwind_frame_vector *frames; /* leaf first */
};

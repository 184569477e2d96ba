/* Puts into words what a blocked thread waits for, from its system call's arguments. */
#pragma once

#include "capture/wall/descriptor.h"
#include "capture/wall/watch.h"

struct wait_site {
    struct watch *watch;
    struct watched_thread *thread;
    struct descriptor_namer *descriptors;
    char state;       /* as in thread_stat */
    const char *call; /* or NULL */
    const struct kernel_entry *entry;
    size_t stack_size;                 /* bytes above sp that are taken to be its stack */
    const unwind_frame_vector *frames; /* leaf first */
};

/* Sets the cause and the holder in site->thread->standing. */
void cause_find(const struct wait_site *site);

/* One stack of a runtime's functions and native ones, each in its true place. */
#pragma once

#include "capture/runtime/snapshot.h"
#include "recording/tracker/stack_walk.h"

/* One look at a thread. */
struct thread_state_copy {
    struct tracked_thread *thread;
    uint64_t time;
    const struct unwind_input *user;
    const uint64_t *kernel; /* as for stack_walker_walk() */
    size_t kernel_count;
    const struct runtime_snapshot *snapshot;
};

/* In place of stack_walker_walk(), which it is for a process that holds no runtime. */
struct walked_stack mixed_stack_walk(struct runtime_instances *instances,
                                     struct stack_walker *walker,
                                     const struct thread_state_copy *copy);

/* Unwinds a thread against the tracker's mappings of this moment, and interns the stack. */
#pragma once

#include "recording/tracker/tracker.h"
#include "unwind/unwind.h"

struct walked_stack {
    stack_id stack;
    enum stack_end end;
};

/* It follows recording->epoch by itself. */
struct stack_walker;

struct stack_walker *stack_walker_create(struct recording *recording, struct tracker *tracker);
void stack_walker_destroy(struct stack_walker *walker);

/* For live processes: how to read the code that a JIT has generated. See struct code_finder. */
void stack_walker_read_code(struct stack_walker *walker,
                            size_t (*read)(uint32_t pid, uint64_t address, void *bytes,
                                           size_t size));

/* `kernel` holds kernel addresses, the interrupted one first and no context markers; they go on the
 * leaf side of the user frames. Without `user` there are only those, and STACK_NO_USER_STATE. */
struct walked_stack stack_walker_walk(struct stack_walker *walker, struct tracked_process *process,
                                      const struct unwind_input *user, const uint64_t *kernel,
                                      size_t kernel_count);

/* The user frames of the last walk, leaf first, until the next. */
const unwind_frame_vector *stack_walker_frames(const struct stack_walker *walker);

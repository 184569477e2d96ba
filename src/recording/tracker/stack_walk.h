/* Unwinds a thread against the tracker's mappings of this moment, and interns the stack. */
#pragma once

#include "recording/tracker/tracker.h"
#include "unwind/unwind.h"

struct walked_stack {
    stack_id stack;
    enum stack_end end;
    stack_id native_stack; /* where `stack` has an interpreter's frames, or none */
    bool is_estimated;     /* a part of it was read at a later moment */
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

/* Lets `input` read beyond its copy, whose frames are given. False if that would not be the same
 * stack. */
typedef bool stack_extender(void *context, const unwind_frame_vector *frames,
                            struct unwind_input *input);

/* A walk that runs out of its copy is then tried again, and the second counts if it is complete. */
void stack_walker_extend(struct stack_walker *walker, stack_extender *extend, void *context);
/* Whether the last walk was such a second one. */
bool stack_walker_was_extended(const struct stack_walker *walker);

/* Only finds the user frames, for a caller that makes the stack itself. `generated` may be NULL. */
enum stack_end stack_walker_unwind(struct stack_walker *walker, struct tracked_process *process,
                                   const struct unwind_input *user,
                                   const struct generated_rules *generated);

/* The user frames of the last walk, leaf first, until the next. */
const unwind_frame_vector *stack_walker_frames(const struct stack_walker *walker);

/* A thread's call stacks during replay: calls push, returns pop, and edits do the rest. */
#pragma once

#include "recording/trace/decoder.h"

/* All zeroes is one empty stack. */
struct stacks {
    u32_vector frames; /* of the current context, outermost first */
    uint32_t context;
    bool cut;
    uint32_t kept;     /* the lowest that the depth has been; whoever follows it raises it again */
    struct map others; /* context -> its u32_vector of frames */
};

void stacks_deinit(struct stacks *stacks);

/* Before each chunk, which names afresh every context that it needs. */
void stacks_forget_others(struct stacks *stacks);

void stacks_edit(struct stacks *stacks, const struct stored_edit *edit);

static inline void stacks_push(struct stacks *stacks, uint32_t frame)
{
    /* No recording goes this deep, but a damaged one must not take all memory. */
    if (LIKELY(stacks->frames.count < 2 * STACK_DEPTH_LIMIT))
        vector_push(&stacks->frames, frame);
}

static inline void stacks_pop(struct stacks *stacks, uint32_t count)
{
    stacks->frames.count -= MIN(count, stacks->frames.count);
    stacks->kept = MIN(stacks->kept, (uint32_t)stacks->frames.count);
}

/* What a leg does where no edit says otherwise. `kind` is its block's last_kind. */
static inline void stacks_follow(struct stacks *stacks, struct trace_leg leg, uint8_t kind)
{
    if (leg.taken && kind == INSTRUCTION_CALL)
        stacks_push(stacks, frame_of_call(leg.block));
    else if (leg.taken && kind == INSTRUCTION_RETURN)
        stacks_pop(stacks, 1);
}

/* The address that names a frame: in its call, or the instruction that was interrupted. */
struct trace_place frame_place(const struct recording *recording, uint32_t frame);

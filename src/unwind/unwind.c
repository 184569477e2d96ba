#include "unwind/unwind.h"

#include "base/memory.h"
#include "unwind/unwind_private.h"

enum {
    /* Steps that do not move up the stack: signals, changes of stack, and leaves with no frame. */
    SIDEWAYS_STEP_LIMIT = 64,
};

static const struct frame_rule no_rule = {RULE_NONE};

struct unwinder *unwinder_create(void)
{
    return MEMORY_NEW(struct unwinder);
}

void unwinder_destroy(struct unwinder *unwinder)
{
    free(unwinder);
}

/* Adds the frame at `pc` and makes it the current one. False if no code is there. */
static bool enter_frame(struct unwinder *unwinder, uint64_t pc, bool is_return)
{
    const struct unwind_region *region = find_region(unwinder, pc - is_return);
    if (!region && is_return) /* a planted address may be the first of its mapping */
        region = find_region(unwinder, pc);
    if (!region)
        return frame_fail(&unwinder->state, STACK_NO_CODE);
    const struct unwind_code *code = &region->code;
    unwinder->region = *region;
    unwinder->is_return = is_return;
    if (!region->book)
        unwinder->rule = &no_rule;
    else if (!is_return && unwinder->state.input->checks_edges)
        unwinder->rule = rulebook_find_checked(region->book, pc - code->bias);
    else
        unwinder->rule = rulebook_find(region->book, pc - code->bias, is_return);
    /* A stub that nothing called is named by its own address, not by whatever lies before it. */
    uint8_t flags = unwinder->rule->flags;
    bool is_planted = flags & (RULE_SIGNAL | RULE_PLANTED);
    const uint64_t *values = unwinder->state.registers.values;
    unsigned frame_pointer = unwinder->arch->frame_pointer;
    vector_push(unwinder->frames,
                (struct unwind_frame){
                    pc, values[unwinder->arch->stack_pointer],
                    frame_knows(&unwinder->state, frame_pointer) ? values[frame_pointer] : 0,
                    code->bias, code->tag, is_return && !is_planted});
    return true;
}

/* The place in the kernel's chain of the return address that lies above the current frame pointer,
 * found by going the kernel's way through the copy. 0 if the kernel did not come this way. */
static size_t find_in_chain(struct unwinder *unwinder)
{
    struct frame_state *state = &unwinder->state;
    const struct unwind_input *input = state->input;
    unsigned number = unwinder->arch->frame_pointer;
    if (!has_frame_records(unwinder->arch) || !frame_knows(state, number))
        return 0;
    uint64_t frame = input->registers.values[number];
    for (size_t position = 1; position < input->chain_count; position++) {
        if (frame == state->registers.values[number])
            return position;
        if (!frame_read_word(state, frame, &frame))
            break;
    }
    return 0;
}

/* Goes on beyond the copy, for as long as each frame is known to keep a frame pointer. */
static enum stack_end follow_chain(struct unwinder *unwinder, enum stack_end reason)
{
    const struct unwind_input *input = unwinder->state.input;
    for (size_t position = find_in_chain(unwinder); position && position < input->chain_count;
         position++) {
        uint64_t pc = code_address(unwinder->arch, input->chain[position]);
        if (unwinder->region.book && !(unwinder->rule->flags & RULE_FRAME_POINTER))
            break;
        if (!can_return_to(unwinder, pc) || !enter_frame(unwinder, pc, true))
            break;
        if (unwinder->rule->flags & RULE_OUTERMOST)
            return STACK_COMPLETE;
    }
    return reason;
}

static enum stack_end walk(struct unwinder *unwinder)
{
    struct frame_state *state = &unwinder->state;
    const struct unwind_input *input = state->input;
    const uint64_t *stack_pointer = &state->registers.values[unwinder->arch->stack_pointer];
    unsigned sideways = 0;
    while (!(unwinder->rule->flags & RULE_OUTERMOST)) {
        uint64_t stack_before = *stack_pointer;
        if (unwinder->frames->count >= UNWIND_FRAME_LIMIT)
            return STACK_TOO_DEEP;
        if (!unwinder_step(unwinder))
            return stack_end_is_beyond_copy(state->failure) ? follow_chain(unwinder, state->failure)
                                                            : state->failure;
        if (*stack_pointer <= stack_before && ++sideways > SIDEWAYS_STEP_LIMIT)
            return STACK_BAD_RULE;
        bool interrupted = unwinder->rule->flags & RULE_SIGNAL;
        if (input->cross_exception && input->cross_exception(input->context, &state->registers))
            interrupted = true;
        /* The other way to mark a stack's end, which coroutine libraries use. */
        if (!state->registers.pc && !interrupted)
            return STACK_COMPLETE;
        state->registers.pc = code_address(unwinder->arch, state->registers.pc);
        if (!enter_frame(unwinder, state->registers.pc, !interrupted))
            return STACK_NO_CODE;
    }
    return STACK_COMPLETE;
}

enum stack_end unwinder_walk(struct unwinder *unwinder, const struct unwind_input *input,
                             const struct code_finder *finder, unwind_frame_vector *frames)
{
    unwinder->state = (struct frame_state){
        .input = input,
        .registers = input->registers,
        .word_mask = input->arch->word_size == 4 ? UINT32_MAX : UINT64_MAX,
    };
    unwinder->arch = input->arch;
    unwinder->finder = finder;
    unwinder->frames = frames;
    unwinder->region_count = 0;
    frames->count = 0;
    uint64_t pc = unwinder->state.registers.pc = code_address(input->arch, input->registers.pc);
    if (enter_frame(unwinder, pc, input->pc_is_return))
        return walk(unwinder);
    vector_push(frames, (struct unwind_frame){
                            .pc = pc,
                            .stack_pointer = input->registers.values[input->arch->stack_pointer],
                            .is_return = input->pc_is_return});
    return STACK_NO_CODE;
}

/* What a rule is evaluated against: one frame's registers, and the thread's memory. */
#pragma once

#include "base/cursor.h"
#include "unwind/input.h"
#include "unwind/stack_end.h"

struct frame_state {
    const struct unwind_input *input;
    struct registers registers;
    uint64_t word_mask;
    enum stack_end failure; /* why the last thing that failed did */
};

static inline bool frame_fail(struct frame_state *state, enum stack_end reason)
{
    state->failure = reason;
    return false;
}

static inline bool frame_knows(const struct frame_state *state, uint64_t number)
{
    return number < ARCH_REGISTER_COUNT && state->registers.known >> number & 1;
}

static inline bool frame_register(struct frame_state *state, uint64_t number, uint64_t *value)
{
    if (UNLIKELY(!frame_knows(state, number)))
        return frame_fail(state, STACK_NO_REGISTER);
    *value = state->registers.values[number];
    return true;
}

/* A number of 1 to 8 bytes. */
bool frame_read(struct frame_state *state, uint64_t address, size_t size, uint64_t *value);

static inline bool frame_read_word(struct frame_state *state, uint64_t address, uint64_t *value)
{
    const struct unwind_input *input = state->input;
    uint64_t offset = address - input->stack_address;
    if (UNLIKELY(offset >= input->stack_size || input->stack_size - offset < sizeof(*value) ||
                 input->big_endian))
        return frame_read(state, address, input->arch->word_size, value);
    __builtin_memcpy(value, input->stack + offset, sizeof(*value));
    *value &= state->word_mask;
    return true;
}

/* Evaluates a DWARF expression. `cfa`, if given, starts on its stack. */
bool frame_evaluate(struct frame_state *state, struct cursor expression, const uint64_t *cfa,
                    uint64_t *result);

/*
 * Works out a rule from a function's instructions, by following its paths with each register held
 * as a term of the registers at the start: from an address on to a return, or from the function's
 * entry up to the address.
 */
#pragma once

#include "binary/binary.h"
#include "unwind/effects.h"

struct code_view {
    const struct arch *arch;
    const struct code_reader *reader; /* NULL for a CPU whose code is not followed */
    /* The code at an address, and how many bytes follow; NULL if there is none. */
    const uint8_t *(*bytes_at)(const void *context, uint64_t address, size_t *available);
    const void *context;
    /* Optional: whether a direct jump enters another function. */
    bool (*is_tail_call)(const void *context, uint64_t address, uint64_t target);
    /* Optional: the value of a stored stack pointer, which code loads back after it has moved the
     * stack by a varying amount. */
    struct term (*load_stack_pointer)(const void *context, struct term stored);
};

/* NULL for a CPU whose functions cannot be followed whole. */
const struct code_reader *code_reader_of(const struct arch *arch);
/* One that knows at least how frames are made and undone. NULL only for 16-bit x86. */
const struct code_reader *code_partial_reader_of(const struct arch *arch);

bool code_decode(const struct code_view *code, uint64_t address, struct effects *effects);

/* `function` is empty if its bounds are not known. With `after_call`, the address is one that a
 * call returns to. Each of these two sets only the rule's terms. */
bool code_rule_from_return(const struct code_view *code, struct address_range function,
                           uint64_t address, bool after_call, struct frame_rule *rule);
/* The rule is in terms of `base`, the stack or the frame pointer, wherever that can be done. Only
 * one path is followed, so the stack pointer is wrong after a loop that pushes. */
bool code_rule_from_entry(const struct code_view *code, uint64_t entry, uint64_t address,
                          unsigned base, struct frame_rule *rule);

/* False unless a few instructions with no branch lead from `entry` to the address, or from there to
 * a return. A partial reader is enough. */
bool code_rule_in_prologue_or_epilogue(const struct code_view *code, uint64_t entry,
                                       uint64_t address, struct frame_rule *rule);

/* For code that has a frame of `size` bytes at most calls, with the caller's frame pointer below
 * the return address, but pushes and pops between calls. */
bool code_rule_from_next_calls(const struct code_view *code, uint64_t address, int64_t size,
                               struct frame_rule *rule);

/* For code that keeps a frame pointer, but may be just setting it up or have restored it. False
 * if neither that nor a return is within a few instructions. */
bool code_rule_near_edge(const struct code_view *code, uint64_t address, struct frame_rule *rule);

/* What the unwinder starts from. */
#pragma once

#include "arch/arch.h"

/* An address this far beyond the copy is taken to be on another stack. */
#define UNWIND_SAME_STACK_DISTANCE (UINT64_C(8) << 20)

/* The state of one thread at one moment. Only `arch` and `registers` are required. */
struct unwind_input {
    const struct arch *arch;
    bool big_endian;
    /* The pc and stack pointer are often enough: a frame pointer that is needed and not known is
     * derived from the function's prologue, and verified. */
    struct registers registers;
    /* The pc is just after a system call or a call, and so belongs to the instruction before. */
    bool pc_is_return;
    /* Read the code where a frame may be in a prologue or an epilogue: rulebook_find_checked(). */
    bool checks_edges;

    /* Bytes of the stack that are at hand, normally from the stack pointer up. */
    const uint8_t *stack;
    uint64_t stack_address;
    size_t stack_size;

    /* The user part of the kernel's frame-pointer chain, the pc first. It continues a walk beyond
     * `stack`, through frames that are known to keep a frame pointer. */
    const uint64_t *chain;
    size_t chain_count;

    /* Reads a word or less that is not in `stack`. It should cache. */
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    /* Sees each caller's registers before they are used, with the return address untouched in `pc`.
     * If that marks an exception frame, as EXC_RETURN does on Cortex-M, it puts the interrupted
     * state in their place and returns true. */
    bool (*cross_exception)(void *context, struct registers *registers);
    void *context; /* of those two */
};

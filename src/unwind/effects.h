/* What an instruction does to the general registers and the stack, as far as unwinding cares. */
#pragma once

#include "unwind/rule.h"

enum effect_kind {
    EFFECT_CLOBBER, /* number = something else */
    EFFECT_SET,     /* number = base + offset */
    EFFECT_LOAD,    /* number = the word at base + offset */
    EFFECT_STORE,   /* the word at base + offset = number */
};

/* Registers are DWARF numbers; one that has none is ARCH_NO_REGISTER. */
struct effect {
    uint8_t kind, number, base;
    int64_t offset;
};

enum {
    EFFECT_LIMIT = 18
};

/* A call is taken to have returned. A return that loads the pc loads the link register. */
struct effects {
    struct instruction instruction;
    bool is_tail_call;       /* an indirect jump that leaves the function, as a PLT's does */
    uint64_t called_through; /* a bit for the register, if it calls what one holds */
    bool is_padding;
    bool is_unknown; /* it may write any register but the stack pointer */
    /* It sets a stack pointer that is not the one in use, as a Cortex-M's `msr psp` does. */
    bool sets_other_stack;
    unsigned count;
    struct effect list[EFFECT_LIMIT]; /* in order */
};

static inline void effects_add(struct effects *effects, enum effect_kind kind, unsigned number,
                               unsigned base, int64_t offset)
{
    if (effects->count < EFFECT_LIMIT)
        effects->list[effects->count++] =
            (struct effect){kind, (uint8_t)number, (uint8_t)base, offset};
}

/* What footfall can tell from one CPU's code where there is no call frame information. */
struct code_reader {
    /* Adds to zeroed effects whose `instruction` is already decoded. */
    void (*describe)(const struct arch *arch, const uint8_t *bytes, struct effects *effects);
    /* NULL if `describe` leaves too many instructions unknown to follow whole functions. Else:
     * if the bytes are the stub that a signal handler returns to, fills in the rule's terms. */
    bool (*signal_rule)(const struct arch *arch, const uint8_t *bytes, size_t size,
                        struct frame_rule *rule);
};

extern const struct code_reader x86_code_reader, aarch64_code_reader, arm_code_reader,
    riscv_code_reader;

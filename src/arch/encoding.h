/* What the decoders of instructions share. */
#pragma once

#include "arch/arch.h"

/* Bits `high` down to `low` of an instruction, as the manuals number them. */
static inline uint32_t bits_of(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & (UINT32_MAX >> (31 - high + low));
}

/* The low `width` bits as a signed number, in a type that wraps when added to an address. */
static inline uint64_t sign_extended(uint32_t value, unsigned width)
{
    uint64_t sign = UINT64_C(1) << (width - 1);
    return (value ^ sign) - sign;
}

static inline void instruction_set_direct(struct instruction *instruction,
                                          enum instruction_kind kind, uint64_t target)
{
    instruction->kind = (uint8_t)kind;
    instruction->target = target;
}

static inline void instruction_set_indirect(struct instruction *instruction,
                                            enum instruction_kind kind)
{
    instruction->kind = (uint8_t)kind;
    instruction->indirect = true;
}

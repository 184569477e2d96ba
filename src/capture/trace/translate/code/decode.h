/*
 * As much of an x86-64 instruction as translation needs. Most instructions are copied as they are,
 * so a small table decodes the common ones and Zydis decodes the rest.
 */
#pragma once

#include "base/common.h"

enum form {
    FORM_PLAIN,
    FORM_JUMP,
    FORM_CONDITIONAL,
    FORM_COUNTED, /* loop, loope, loopne, jrcxz: conditional, with only a short form */
    FORM_CALL,
    FORM_INDIRECT_JUMP,
    FORM_INDIRECT_CALL,
    FORM_RETURN,
    /* These end a superblock. */
    FORM_TRAP,      /* int3, ud2, hlt */
    FORM_POP_FLAGS, /* it may set the trap flag */
    /* The rest get a superblock to themselves. */
    FORM_SYSTEM_CALL,
    FORM_LEGACY_CALL, /* int 0x80 */
    FORM_FAR,         /* far jumps, calls and returns, and iret */
    FORM_USES_GS,
    FORM_UNSUPPORTED, /* sysenter, xbegin, and branches with 16-bit operands */
};

enum trait {
    NAMES_R10 = 1 << 0, /* these two may be set needlessly */
    NAMES_R11 = 1 << 1,
    RIP_RELATIVE = 1 << 2,
    OVERWRITES_FLAGS = 1 << 3, /* all six, and reads none */
    LOADS_STACK_POINTER = 1 << 4,
    SERIALIZES = 1 << 5,
    SHORT_ADDRESS = 1 << 6, /* prefix 0x67 */
    FS_SEGMENT = 1 << 7,
};

/* Where the bits that extend the ModRM byte's registers are. */
enum extension {
    EXTENSION_NONE,
    EXTENSION_REX,
    EXTENSION_INVERTED, /* three-byte VEX, XOP and EVEX */
};

enum {
    OPCODE_LEA = 0x8d
};

struct decoded {
    uint8_t length;
    uint8_t form, traits;
    uint8_t opcode; /* of the one-byte map, or for a conditional jump that of its short form */
    uint8_t modrm_offset;
    uint8_t extension, extension_offset;
    uint8_t third_register; /* the low three bits of VEX.vvvv */
    int32_t displacement;   /* of a direct branch or a rip-relative operand; what `ret` pops */
};

/* False if the bytes are too few or hold no instruction. */
bool decode_instruction(const uint8_t *bytes, size_t size, struct decoded *decoded);
/* The same by Zydis alone, which the table is tested against. */
bool decode_thoroughly(const uint8_t *bytes, size_t size, struct decoded *decoded);

/* Whether an instruction can write to memory, the stack included. */
bool decode_may_store(const uint8_t *bytes, size_t size);

static inline bool form_is_call(unsigned form)
{
    return form == FORM_CALL || form == FORM_INDIRECT_CALL;
}

static inline bool form_is_conditional(unsigned form)
{
    return form == FORM_CONDITIONAL || form == FORM_COUNTED;
}

static inline bool form_is_indirect(unsigned form)
{
    return form == FORM_INDIRECT_JUMP || form == FORM_INDIRECT_CALL || form == FORM_RETURN;
}

static inline bool form_stands_alone(unsigned form)
{
    return form >= FORM_SYSTEM_CALL;
}

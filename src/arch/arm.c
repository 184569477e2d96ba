/*
 * 32-bit ARM and Thumb. Neither has an instruction for returning: any load or move can write the
 * pc. One that takes it from the link register or pops it is a return, and the rest are jumps.
 * On a Cortex-M the same instructions also return from exceptions, which only the value tells.
 */
#include "arch/encoding.h"

#include "base/cursor.h"
#include <elf.h>

enum {
    SP = 13,
    LR = 14,
    PC = 15,
    CONDITION_ALWAYS = 14,
    CONDITION_NONE = 15
};

static void set_return_or_jump(struct instruction *instruction, bool returns)
{
    if (returns)
        instruction->kind = INSTRUCTION_RETURN;
    else
        instruction_set_indirect(instruction, INSTRUCTION_JUMP);
}

/* Whether it is an arithmetic or move instruction, with the pc as its destination. */
static bool arm_computes_pc(uint32_t word)
{
    bool is_multiply_or_load = !bits_of(word, 25, 25) && (word & 0x90) == 0x90;
    bool has_no_result = bits_of(word, 24, 23) == 2;
    return !bits_of(word, 27, 26) && bits_of(word, 15, 12) == PC && !is_multiply_or_load &&
           !has_no_result;
}

static bool arm_loads_pc(uint32_t word)
{
    bool is_media = bits_of(word, 25, 25) && bits_of(word, 4, 4);
    return (word & 0x0c50f000) == 0x0410f000 && !is_media;
}

static bool arm_loads_or_stores(uint32_t word)
{
    uint32_t group = bits_of(word, 27, 25);
    bool is_half_or_double = !group && (word & 0x90) == 0x90 && bits_of(word, 6, 5);
    return group == 2 || (group == 3 && !bits_of(word, 4, 4)) || group == 4 || is_half_or_double;
}

static void decode_arm_conditional(uint32_t word, uint32_t target, struct instruction *instruction)
{
    uint32_t base = bits_of(word, 19, 16);
    uint32_t body = bits_of(word, 27, 0);
    if (bits_of(word, 27, 25) == 5) { /* b, bl */
        instruction_set_direct(instruction,
                               bits_of(word, 24, 24) ? INSTRUCTION_CALL : INSTRUCTION_JUMP, target);
    } else if (body >> 4 == 0x12fff1 || body >> 4 == 0x12fff2) { /* bx, bxj */
        set_return_or_jump(instruction, bits_of(word, 3, 0) == LR);
    } else if (body >> 4 == 0x12fff3) { /* blx */
        instruction_set_indirect(instruction, INSTRUCTION_CALL);
    } else if (body >> 24 == 0xf || (body & 0xfd000f0) == 0x1400070) { /* svc, hvc, smc */
        instruction->kind = INSTRUCTION_SYSTEM_CALL;
    } else if ((body & 0xfd000f0) == 0x1000070 || (word & 0xfff000f0) == 0xe7f000f0 ||
               body == 0x320f003) { /* hlt, bkpt, udf, wfi */
        instruction->kind = INSTRUCTION_TRAP;
        instruction->undefined = body >> 24 == 7;
    } else if (body == 0x160006e || (body & 0xe508000) == 0x8508000 ||
               (arm_computes_pc(word) && bits_of(word, 20, 20))) { /* eret, ldm ^, subs pc */
        instruction->kind = INSTRUCTION_EXCEPTION_RETURN;
    } else if ((body & 0xe108000) == 0x8108000) { /* ldm, which old frames base on fp */
        set_return_or_jump(instruction, base == SP || base == 11);
    } else if (arm_loads_pc(word)) {
        set_return_or_jump(instruction, base == SP);
    } else if (arm_computes_pc(word)) {
        set_return_or_jump(instruction, body == 0x1a0f00e); /* mov pc, lr */
    }
    instruction->conditional = instruction->kind && bits_of(word, 31, 28) != CONDITION_ALWAYS;
    instruction->accesses = bits_of(word, 31, 28) == CONDITION_ALWAYS && arm_loads_or_stores(word);
}

static bool decode_arm(const uint8_t *bytes, size_t size, uint64_t address,
                       struct instruction *instruction)
{
    struct cursor cursor = cursor_over(bytes, size);
    uint32_t word = cursor_u32(&cursor);
    if (cursor.failed)
        return false;
    *instruction = (struct instruction){.length = 4};
    uint32_t target = (uint32_t)(address + 8 + 4 * sign_extended(bits_of(word, 23, 0), 24));
    if (bits_of(word, 31, 28) != CONDITION_NONE)
        decode_arm_conditional(word, target, instruction);
    else if (bits_of(word, 27, 25) == 5) /* blx, to Thumb */
        instruction_set_direct(instruction, INSTRUCTION_CALL, target + 2 * bits_of(word, 24, 24));
    else if ((word & 0x0e50ffff) == 0x08100a00) /* rfe */
        instruction->kind = INSTRUCTION_EXCEPTION_RETURN;
    return true;
}

/* In the Thumb decoders, `pc` is what the instruction reads there: its address plus 4. */
static void decode_thumb_narrow(uint32_t half, uint32_t pc, struct instruction *instruction)
{
    uint32_t top = half >> 8;
    if (top == 0xdf) { /* svc */
        instruction->kind = INSTRUCTION_SYSTEM_CALL;
    } else if (top == 0xde || top == 0xbe || half >> 6 == 0x2ea ||
               half == 0xbf30) { /* udf, bkpt, hlt, wfi */
        instruction->kind = INSTRUCTION_TRAP;
        instruction->undefined = top == 0xde;
    } else if (top >> 4 == 0xd) { /* b<cond> */
        instruction_set_direct(instruction, INSTRUCTION_JUMP,
                               (uint32_t)(pc + 2 * sign_extended(bits_of(half, 7, 0), 8)));
        instruction->conditional = true;
    } else if (top >> 3 == 0x1c) { /* b */
        instruction_set_direct(instruction, INSTRUCTION_JUMP,
                               (uint32_t)(pc + 2 * sign_extended(bits_of(half, 10, 0), 11)));
    } else if ((half & 0xf500) == 0xb100) { /* cbz, cbnz */
        instruction_set_direct(instruction, INSTRUCTION_JUMP,
                               pc + (bits_of(half, 9, 9) << 6 | bits_of(half, 7, 3) << 1));
        instruction->conditional = true;
    } else if ((half & 0xff80) == 0x4780) { /* blx */
        instruction_set_indirect(instruction, INSTRUCTION_CALL);
    } else if (top == 0x47 || (half & 0xff87) == 0x4687) { /* bx, mov pc */
        set_return_or_jump(instruction, bits_of(half, 6, 3) == LR);
    } else if ((half & 0xff87) == 0x4487) { /* add pc */
        instruction_set_indirect(instruction, INSTRUCTION_JUMP);
    } else if (top == 0xbd) { /* pop {..., pc} */
        instruction->kind = INSTRUCTION_RETURN;
    } else if (top == 0xbf && bits_of(half, 3, 0) && bits_of(half, 7, 4) != CONDITION_ALWAYS) {
        instruction->guards = (uint8_t)(4 - __builtin_ctz(half)); /* it */
    }
}

/* The wide group that holds branches by offset and the instructions that control the CPU. */
static void decode_thumb_control(uint32_t word, uint32_t pc, struct instruction *instruction)
{
    uint32_t sign = bits_of(word, 26, 26);
    uint32_t first = bits_of(word, 13, 13);
    uint32_t second = bits_of(word, 11, 11);
    uint32_t low = bits_of(word, 10, 0) << 1;
    if (word & 0x5000) { /* b, bl, blx */
        uint32_t offset = sign << 24 | (uint32_t)(first == sign) << 23 |
                          (uint32_t)(second == sign) << 22 | bits_of(word, 25, 16) << 12 | low;
        bool to_arm = !bits_of(word, 12, 12);
        instruction_set_direct(instruction,
                               bits_of(word, 14, 14) ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                               (uint32_t)((to_arm ? pc & ~3U : pc) + sign_extended(offset, 25)));
    } else if (bits_of(word, 25, 23) != 7) { /* b<cond> */
        uint32_t offset =
            sign << 20 | second << 19 | first << 18 | bits_of(word, 21, 16) << 12 | low;
        instruction_set_direct(instruction, INSTRUCTION_JUMP,
                               (uint32_t)(pc + sign_extended(offset, 21)));
        instruction->conditional = true;
    } else if (word >> 8 == 0xf3de8f) { /* subs pc, lr */
        instruction->kind = INSTRUCTION_EXCEPTION_RETURN;
    } else if (word == 0xf3af8003 || (word & 0xfff0f000) == 0xf7f0a000) { /* wfi, udf */
        instruction->kind = INSTRUCTION_TRAP;
        instruction->undefined = word >> 24 == 0xf7;
    } else if ((word & 0xffe0f000) == 0xf7e08000) { /* hvc, smc */
        instruction->kind = INSTRUCTION_SYSTEM_CALL;
    }
}

static void decode_thumb_wide(uint32_t word, uint32_t pc, struct instruction *instruction)
{
    bool loads_many = (word & 0xffd08000) == 0xe8908000 || (word & 0xffd08000) == 0xe9108000;
    if ((word & 0xf800f001) == 0xf000c001) { /* Armv8.1-M's loops, in a corner of blx */
        if (!bits_of(word, 26, 23)) {
            instruction_set_indirect(instruction, INSTRUCTION_JUMP);
            instruction->conditional = true;
        }
    } else if ((word & 0xf800f001) == 0xf000e001) { /* dls, lctp */
        instruction->kind = INSTRUCTION_PLAIN;
    } else if ((word & 0xf8008000) == 0xf0008000) {
        decode_thumb_control(word, pc, instruction);
    } else if ((word & 0xfff0ffe0) == 0xe8d0f000) { /* tbb, tbh */
        instruction_set_indirect(instruction, INSTRUCTION_JUMP);
    } else if ((word & 0xffd0ffff) == 0xe810c000 || (word & 0xffd0ffff) == 0xe990c000) { /* rfe */
        instruction->kind = INSTRUCTION_EXCEPTION_RETURN;
    } else if (loads_many || (word & 0xff70f000) == 0xf850f000) { /* ldm, ldr */
        set_return_or_jump(instruction, bits_of(word, 19, 16) == SP);
    }
}

static bool thumb_narrow_loads_or_stores(uint32_t half)
{
    return (half >= 0x4800 && half < 0xa000) || half >> 12 == 0xc || (half & 0xf600) == 0xb400;
}

/* A load to the pc's number is a branch or a prefetch, and exclusives lie beside ldrd. */
static bool thumb_wide_loads_or_stores(uint32_t word)
{
    if (bits_of(word, 31, 25) == 0x7c)
        return bits_of(word, 15, 12) != PC && (word & 0x01100000) != 0x01000000;
    if (bits_of(word, 31, 25) != 0x74)
        return false;
    bool is_many = bits_of(word, 24, 24) != bits_of(word, 23, 23) && bits_of(word, 19, 16) != PC;
    return bits_of(word, 22, 22) ? word & 0x01200000 : is_many;
}

static bool decode_thumb(const uint8_t *bytes, size_t size, uint64_t address,
                         struct instruction *instruction)
{
    struct cursor cursor = cursor_over(bytes, size);
    uint32_t half = cursor_u16(&cursor);
    bool wide = half >= 0xe800;
    *instruction = (struct instruction){.length = wide ? 4 : 2};
    if (wide) {
        uint32_t word = half << 16 | cursor_u16(&cursor);
        decode_thumb_wide(word, (uint32_t)address + 4, instruction);
        instruction->accesses = thumb_wide_loads_or_stores(word);
    } else {
        decode_thumb_narrow(half, (uint32_t)address + 4, instruction);
        instruction->accesses = thumb_narrow_loads_or_stores(half);
    }
    return !cursor.failed;
}

#define ARM_REGISTERS \
    .elf_machine = EM_ARM, .word_size = 4, .stack_pointer = SP, .link_register = LR, \
    .register_names = {"r0", "r1", "r2",  "r3",  "r4",  "r5", "r6", "r7", \
                       "r8", "r9", "r10", "r11", "r12", "sp", "lr"}

const struct arch arch_arm = {
    .isa = ISA_ARM,
    .name = "ARM",
    ARM_REGISTERS,
    .frame_pointer = 11,
    .decode = decode_arm,
};

const struct arch arch_thumb = {
    .isa = ISA_THUMB,
    .name = "Thumb",
    ARM_REGISTERS,
    .frame_pointer = 7,
    .decode = decode_thumb,
};

/* AArch64: every instruction is four bytes, and those that branch form one group. */
#include "arch/encoding.h"

#include "base/cursor.h"
#include <elf.h>

enum {
    WFI = 0xd503207f,
    CONDITION_ALWAYS = 14
};

static void decode_register_branch(uint32_t word, struct instruction *instruction)
{
    /* Bit 24 picks the forms that authenticate the address with a second register. */
    switch (bits_of(word, 23, 21)) {
    case 0: /* br */
        instruction_set_indirect(instruction, INSTRUCTION_JUMP);
        break;
    case 1: /* blr */
        instruction_set_indirect(instruction, INSTRUCTION_CALL);
        break;
    case 2:
        instruction->kind = INSTRUCTION_RETURN;
        break;
    case 4: /* eret */
    case 5: /* drps */
        instruction->kind = INSTRUCTION_EXCEPTION_RETURN;
        break;
    default:
        break;
    }
}

/* Of one register or a pair. Prefetches lie among the first, and tag stores among the second. */
static bool loads_or_stores(uint32_t word)
{
    if (bits_of(word, 29, 27) == 7 && !bits_of(word, 25, 25))
        return (word & 0xc4c00000) != 0xc0800000;
    return bits_of(word, 29, 27) == 5 && !bits_of(word, 25, 25) &&
           (word & 0xc4400000) != 0x40000000;
}

static bool decode(const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *instruction)
{
    struct cursor cursor = cursor_over(bytes, size);
    uint32_t word = cursor_u32(&cursor);
    if (cursor.failed)
        return false;
    *instruction = (struct instruction){.length = 4};
    uint64_t near_target = address + 4 * sign_extended(bits_of(word, 23, 5), 19);

    if (bits_of(word, 30, 26) == 0x05) { /* b, bl */
        instruction_set_direct(instruction, word >> 31 ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                               address + 4 * sign_extended(bits_of(word, 25, 0), 26));
    } else if (bits_of(word, 31, 24) == 0x54) { /* b.cond */
        instruction_set_direct(instruction, INSTRUCTION_JUMP, near_target);
        instruction->conditional = bits_of(word, 3, 0) < CONDITION_ALWAYS;
    } else if (bits_of(word, 30, 25) == 0x1a) { /* cbz, cbnz */
        instruction_set_direct(instruction, INSTRUCTION_JUMP, near_target);
        instruction->conditional = true;
    } else if (bits_of(word, 30, 25) == 0x1b) { /* tbz, tbnz */
        instruction_set_direct(instruction, INSTRUCTION_JUMP,
                               address + 4 * sign_extended(bits_of(word, 18, 5), 14));
        instruction->conditional = true;
    } else if (bits_of(word, 31, 25) == 0x6b) {
        decode_register_branch(word, instruction);
    } else if (bits_of(word, 31, 21) == 0x6a0) { /* svc, hvc, smc */
        instruction->kind = INSTRUCTION_SYSTEM_CALL;
    } else if (bits_of(word, 31, 24) == 0xd4 || word == WFI || !bits_of(word, 31, 16)) {
        instruction->kind = INSTRUCTION_TRAP; /* brk, hlt, wfi, udf */
        instruction->undefined = !bits_of(word, 31, 16);
    }
    instruction->accesses = loads_or_stores(word);
    return true;
}

const struct arch arch_aarch64 = {
    .isa = ISA_AARCH64,
    .name = "AArch64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .stack_pointer = 31,
    .frame_pointer = 29,
    .link_register = 30,
    .register_names = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
                       "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
                       "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"},
    .decode = decode,
};

/*
 * What footfall knows about a CPU: its registers, and the length and kind of its instructions.
 * Everything else in the program is written against this, one file a CPU behind it.
 */
#pragma once

#include "base/common.h"

/* Stored in recordings: the values never change. Thumb is a set of its own because the same bytes
 * decode differently; its registers are ARM's. Likewise 16-bit x86, in which a PC boots. */
enum isa {
    ISA_UNKNOWN = 0,
    ISA_X86_64 = 1,
    ISA_I386 = 2,
    ISA_AARCH64 = 3,
    ISA_ARM = 4,
    ISA_THUMB = 5,
    ISA_RISCV32 = 6,
    ISA_RISCV64 = 7,
    ISA_I8086 = 8,
    ISA_COUNT,
};

/* Stored in recordings: the values never change. */
enum instruction_kind {
    INSTRUCTION_PLAIN = 0,
    INSTRUCTION_JUMP = 1,
    INSTRUCTION_CALL = 2,
    INSTRUCTION_RETURN = 3,
    INSTRUCTION_SYSTEM_CALL = 4,      /* syscall, int, svc, ecall */
    INSTRUCTION_EXCEPTION_RETURN = 5, /* iret, sysret, eret, mret */
    INSTRUCTION_TRAP = 6,             /* ud2, int3, hlt, bkpt, wfi: what follows is not up to it */
    INSTRUCTION_KIND_COUNT,
};

struct instruction {
    uint8_t length; /* bytes */
    uint8_t kind;   /* enum instruction_kind */
    bool conditional;
    bool indirect;   /* a jump or call whose target is not in the instruction */
    bool repeats;    /* x86 `rep`: stepping stops on it once a round, but it counts once */
    bool undefined;  /* a trap such as ud2, which faults and so never counts as having run */
    bool accesses;   /* an ordinary load or store, which cannot complete without reaching memory */
    uint8_t guards;  /* Thumb `it`: this many instructions after it are conditional */
    uint64_t target; /* of a direct jump or call */
};

enum {
    ARCH_REGISTER_COUNT = 33,
    ARCH_NO_REGISTER = 0xff,
    ARCH_LONGEST_INSTRUCTION = 15
};

/* General registers by DWARF number. The pc stands apart, since not every CPU numbers it. */
struct registers {
    uint64_t pc;
    uint64_t values[ARCH_REGISTER_COUNT];
    uint64_t known; /* bit N: values[N] holds a value */
};

struct arch {
    enum isa isa;
    const char *name; /* "x86-64" */
    uint16_t elf_machine;
    uint8_t word_size; /* bytes */

    /* DWARF numbers, or ARCH_NO_REGISTER. */
    uint8_t stack_pointer, frame_pointer, link_register;
    /* By DWARF number, as GDB spells them. NULL where there is none. */
    const char *register_names[ARCH_REGISTER_COUNT];

    /* False if the bytes are too few or hold no instruction. Only x86 needs to know every
     * instruction to find its length: elsewhere, one that is not known is plain. */
    bool (*decode)(const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *instruction);
};

extern const struct arch arch_x86_64, arch_i386, arch_i8086, arch_aarch64, arch_arm, arch_thumb,
    arch_riscv32, arch_riscv64;

/* Each gives NULL for a CPU that footfall does not know. */
const struct arch *arch_of_isa(enum isa isa);
const struct arch *arch_of_elf(uint16_t machine, uint8_t word_size);
const struct arch *arch_of_host(void);

/* The DWARF number of a register, by GDB's name or the ABI's, or ARCH_NO_REGISTER. */
uint8_t arch_register_number(const struct arch *arch, const char *name);

/* Whether it can go on anywhere but at the next instruction, and so ends a block. */
static inline bool instruction_ends_block(const struct instruction *instruction)
{
    return instruction->kind != INSTRUCTION_PLAIN;
}

static inline bool instruction_can_fall_through(const struct instruction *instruction)
{
    return instruction->conditional ||
           (instruction->kind != INSTRUCTION_JUMP && instruction->kind != INSTRUCTION_CALL &&
            instruction->kind != INSTRUCTION_RETURN &&
            instruction->kind != INSTRUCTION_EXCEPTION_RETURN);
}

static inline bool instruction_has_target(const struct instruction *instruction)
{
    return (instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_CALL) &&
           !instruction->indirect;
}

/* Whether it is a branch to an address that only a register or memory holds. */
static inline bool instruction_goes_anywhere(const struct instruction *instruction)
{
    return instruction->indirect || instruction->kind == INSTRUCTION_RETURN ||
           instruction->kind == INSTRUCTION_EXCEPTION_RETURN;
}

/* Whether the instruction at `address` names `next` as a place to go on at. */
static inline bool instruction_leads_to(const struct instruction *instruction, uint64_t address,
                                        uint64_t next)
{
    return (instruction_can_fall_through(instruction) && next == address + instruction->length) ||
           (instruction_has_target(instruction) && next == instruction->target);
}

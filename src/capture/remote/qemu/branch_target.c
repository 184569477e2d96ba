#include "capture/remote/qemu/branch_target.h"

#include "arch/encoding.h"
#include "base/cursor.h"

enum {
    ARM_FIRST_BANKED = 13,
    CORTEX_M_FRAME_PC = 24,
    X86_FETCH_ERROR_LIMIT = 32, /* a page fault's error code */
    X86_FLAG_ALWAYS_SET = 1 << 1,
};

static uint64_t stack_word(const struct shared_registers *registers, size_t offset, size_t size)
{
    struct cursor cursor =
        cursor_over(registers->stack + offset, sizeof(registers->stack) - offset);
    return cursor_number(&cursor, size);
}

static bool from_riscv(uint32_t word, bool is_compressed, const uint64_t *values, uint64_t *target)
{
    unsigned base = is_compressed ? bits_of(word, 11, 7) : bits_of(word, 19, 15);
    unsigned link = is_compressed ? bits_of(word, 12, 12) : bits_of(word, 11, 7);
    *target = (values[base] + (is_compressed ? 0 : sign_extended(word >> 20, 12))) & ~UINT64_C(1);
    return base != link;
}

/* The forms that authenticate their address are left out. */
static bool from_aarch64(uint32_t word, const uint64_t *values, uint64_t *target)
{
    *target = values[bits_of(word, 9, 5)];
    return (word & 0xff9ffc1f) == 0xd61f0000 && (word & 0x006003e0) != 0x002003c0; /* not blr x30 */
}

/* bx and blx */
static bool from_arm(uint32_t word, bool is_thumb, const uint64_t *values, uint64_t *target)
{
    unsigned number = is_thumb ? bits_of(word, 6, 3) : bits_of(word, 3, 0);
    *target = values[number] & ~UINT64_C(1);
    return (is_thumb ? word >> 8 == 0x47 : (word & 0x0fffffd0) == 0x012fff10) &&
           number < ARM_FIRST_BANKED;
}

/* A frame on the process stack is out of reach, but a branch's register is still as it was. */
static bool from_cortex_m(uint32_t word, const struct shared_registers *registers, uint64_t *target)
{
    enum {
        LINK = 14,
        RETURNS_TO_PROCESS_STACK = 1 << 2
    };
    if (registers->values[LINK] & RETURNS_TO_PROCESS_STACK)
        return from_arm(word, true, registers->values, target);
    *target = stack_word(registers, CORTEX_M_FRAME_PC, sizeof(uint32_t));
    return true;
}

/* A page fault pushes its code, the address, the code segment and the flags. */
static bool from_x86(size_t size, const struct shared_registers *registers, uint64_t *target)
{
    uint64_t segment = stack_word(registers, 2 * size, size);
    *target = stack_word(registers, size, size);
    return stack_word(registers, 0, size) < X86_FETCH_ERROR_LIMIT && segment &&
           segment <= UINT8_MAX && stack_word(registers, 3 * size, size) & X86_FLAG_ALWAYS_SET;
}

static bool read_target(const struct images *images, const struct flow_step *step,
                        const struct instruction *branch, uint32_t word,
                        const struct shared_registers *registers, uint64_t *target)
{
    if (images->is_cortex_m)
        return images_handle_faults(images, step->address) &&
               from_cortex_m(word, registers, target);
    switch (images->arch->isa) {
    case ISA_RISCV32:
    case ISA_RISCV64:
        return from_riscv(word, branch->length == 2, registers->values, target);
    case ISA_AARCH64:
        return from_aarch64(word, registers->values, target);
    case ISA_ARM:
        return from_arm(word, branch->length == 2, registers->values, target);
    default:
        return (step->function || step->is_handler) && !step->follows_call &&
               from_x86(images->arch->word_size, registers, target);
    }
}

bool branch_target_find(const struct emulator *emulator, const struct images *images,
                        const struct flow *flow, uint32_t last, uint32_t next,
                        const struct shared_registers *registers, uint64_t *target)
{
    struct instruction branch;
    const uint8_t *bytes = NULL;
    flow_last_instruction(flow, last, &branch, &bytes);
    if (!bytes || !instruction_goes_anywhere(&branch) ||
        branch.kind == INSTRUCTION_EXCEPTION_RETURN || branch.conditional)
        return false;
    /* A 64-bit QEMU numbers the registers of 32-bit ARM otherwise. */
    if (images->arch->isa == ISA_ARM && emulator_arch(emulator)->isa != ISA_ARM &&
        !images->is_cortex_m)
        return false;
    struct cursor code = cursor_over(bytes, branch.length);
    struct flow_step step = flow_describe_step(flow, last, next);
    if (!read_target(images, &step, &branch,
                     (uint32_t)cursor_number(&code, MIN(branch.length, sizeof(uint32_t))),
                     registers, target))
        return false;
    *target &= images->arch->word_size == 4 ? UINT32_MAX : UINT64_MAX;
    return *target != step.address && *target != step.from;
}

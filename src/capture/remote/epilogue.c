#include "capture/remote/epilogue.h"

#include "arch/encoding.h"
#include "base/cursor.h"
#include <string.h>

enum {
    EPILOGUE_LIMIT = 24,
    HANDLER_SIZE_LIMIT = 1 << 16,
    ARM_PC = 15
};

struct machine {
    const struct arch *arch;
    struct registers registers;
    memory_reader *read;
    void *context;
    bool failed;
    bool loaded_pc;
};

static uint64_t *stack_pointer(struct machine *machine)
{
    return &machine->registers.values[machine->arch->stack_pointer];
}

static void load(struct machine *machine, unsigned number, uint64_t offset)
{
    uint64_t value = 0;
    machine->failed |= !machine->read(machine->context, *stack_pointer(machine) + offset, &value,
                                      machine->arch->word_size);
    machine->registers.values[number] = value;
    machine->registers.known |= UINT64_C(1) << number;
}

static void pop(struct machine *machine, uint32_t list)
{
    for (unsigned number = 0; number <= ARM_PC; number++)
        if (list >> number & 1) {
            load(machine, number, 0);
            *stack_pointer(machine) += 4;
        }
    machine->loaded_pc = list >> ARM_PC & 1;
}

/* Each of these does one instruction, and tells whether it is one that an epilogue may hold. */

static bool do_thumb(struct machine *machine, uint32_t first, uint32_t second)
{
    if ((first & 0xfe00) == 0xbc00) /* pop */
        pop(machine, bits_of(first, 7, 0) | bits_of(first, 8, 8) << ARM_PC);
    else if (first == 0xe8bd) /* pop.w */
        pop(machine, second);
    else if (first == 0xf85d && bits_of(second, 11, 0) == 0xb04) /* ldr rN, [sp], #4 */
        pop(machine, 1U << bits_of(second, 15, 12));
    else if (first == 0xecbd) /* vpop */
        *stack_pointer(machine) += 4 * (uint64_t)bits_of(second, 7, 0);
    else if ((first & 0xff80) == 0xb000) /* add sp, #N */
        *stack_pointer(machine) += 4 * (uint64_t)bits_of(first, 6, 0);
    else
        return first == 0x46f7 || first == 0x4770; /* the return itself */
    return true;
}

static bool do_arm(struct machine *machine, uint32_t word)
{
    if (word >> 16 == 0xe8bd) /* pop */
        pop(machine, word);
    else if ((word & 0xffff0fff) == 0xe49d0004) /* ldr rN, [sp], #4 */
        pop(machine, 1U << bits_of(word, 15, 12));
    else if (word >> 16 == 0xecbd) /* vpop */
        *stack_pointer(machine) += 4 * (uint64_t)bits_of(word, 7, 0);
    else if (word >> 8 == 0xe28dd0) /* add sp, sp, #N */
        *stack_pointer(machine) += bits_of(word, 7, 0);
    else
        return word == 0xe12fff1e || word == 0xe1a0f00e; /* the return itself */
    return true;
}

static bool do_aarch64(struct machine *machine, uint32_t word)
{
    enum {
        LAST_SCRATCH = 17,
        ZERO = 31
    };
    uint32_t first = bits_of(word, 4, 0);
    uint32_t second = bits_of(word, 14, 10);
    uint64_t pair_offset = 8 * sign_extended(bits_of(word, 21, 15), 7);
    bool is_post_pair = (word & 0xffc003e0) == 0xa8c003e0;
    bool is_post_single = (word & 0xffe00fe0) == 0xf84007e0;
    if (first != ZERO && second != ZERO &&
        (is_post_pair || (word & 0xffc003e0) == 0xa94003e0)) { /* ldp */
        load(machine, first, is_post_pair ? 0 : pair_offset);
        load(machine, second, (is_post_pair ? 0 : pair_offset) + 8);
        *stack_pointer(machine) += is_post_pair ? pair_offset : 0;
    } else if (first != ZERO && (is_post_single || (word & 0xffc003e0) == 0xf94003e0)) { /* ldr */
        load(machine, first, is_post_single ? 0 : 8 * (uint64_t)bits_of(word, 21, 10));
        *stack_pointer(machine) += is_post_single ? sign_extended(bits_of(word, 20, 12), 9) : 0;
    } else if ((word & 0xff8003ff) == 0x910003ff) { /* add sp, sp, #N */
        *stack_pointer(machine) += (uint64_t)bits_of(word, 21, 10) << 12 * bits_of(word, 22, 22);
    } else {
        bool computes = bits_of(word, 28, 26) == 4 || bits_of(word, 27, 25) == 5;
        bool is_hint = word >> 12 == 0xd5032;
        return word == 0xd65f03c0 /* ret */ || is_hint || (computes && first <= LAST_SCRATCH);
    }
    return true;
}

static bool do_riscv(struct machine *machine, uint32_t word)
{
    enum {
        RET = 0x8067,
        COMPRESSED_RET = 0x8082,
        SP = 2
    };
    bool is_64_bit = machine->arch->word_size == 8;
    uint32_t half = bits_of(word, 15, 0);
    uint32_t target = bits_of(word, 11, 7);
    uint32_t top = bits_of(word, 12, 12);
    if ((half & 0xe003) == (is_64_bit ? 0x6002 : 0x4002)) { /* c.ldsp, c.lwsp */
        unsigned split = is_64_bit ? 5 : 4;
        load(machine, target,
             top << 5 | bits_of(word, 6, split) << (split - 2) | bits_of(word, split - 1, 2) << 6);
    } else if ((half & 0xef83) == 0x6101 && !top) { /* c.addi16sp */
        *stack_pointer(machine) += bits_of(word, 4, 3) << 7 | bits_of(word, 5, 5) << 6 |
                                   bits_of(word, 2, 2) << 5 | bits_of(word, 6, 6) << 4;
    } else if ((half & 0xef83) == 0x0101 && !top) { /* c.addi sp */
        *stack_pointer(machine) += bits_of(word, 6, 2);
    } else if ((word & 0x800ff07f) == (SP << 15 | (is_64_bit ? 0x3003U : 0x2003U))) { /* ld, lw */
        load(machine, target, word >> 20);
    } else if ((word & 0x800fffff) == 0x00010113) { /* addi sp, sp, N */
        *stack_pointer(machine) += word >> 20;
    } else {
        return word == RET || half == COMPRESSED_RET;
    }
    return true;
}

static bool do_instruction(struct machine *machine, const uint8_t *bytes, size_t length)
{
    struct cursor cursor = cursor_over(bytes, length);
    uint32_t word = (uint32_t)cursor_number(&cursor, MIN(length, sizeof(word)));
    switch (machine->arch->isa) {
    case ISA_THUMB:
        return do_thumb(machine, bits_of(word, 15, 0), word >> 16);
    case ISA_ARM:
        return do_arm(machine, word);
    case ISA_AARCH64:
        return do_aarch64(machine, word);
    case ISA_RISCV32:
    case ISA_RISCV64:
        return do_riscv(machine, word);
    default:
        return false;
    }
}

bool only_handles_exceptions(const struct images *images, uint64_t start, uint64_t size)
{
    size_t available = 0;
    const uint8_t *bytes = images_code_at(images, start, &available);
    const struct arch *arch = arch_of_isa(images_isa_at(images, start)) ?: images->arch;
    struct instruction instruction;
    bool handles = false;
    size = MIN(MIN(size, available), HANDLER_SIZE_LIMIT);
    for (size_t i = 0; i < size && arch->decode(bytes + i, size - i, start + i, &instruction);
         i += instruction.length) {
        if (instruction.kind == INSTRUCTION_RETURN)
            return false;
        handles |= instruction.kind == INSTRUCTION_EXCEPTION_RETURN;
    }
    return handles;
}

/* A vector table jumps too, but nothing called it. */
static bool is_tail_call(const struct images *images, uint64_t address,
                         const struct instruction *instruction)
{
    if (instruction->kind != INSTRUCTION_JUMP || instruction->indirect || instruction->conditional)
        return false;
    uint64_t start = 0;
    const struct symbol *own = images_function_at(images, address, &start);
    const struct symbol *target = images_function_at(images, instruction->target, &start);
    return target && target != own && start == instruction->target &&
           !strstr(target->name, ".cold") && !only_handles_exceptions(images, start, target->size);
}

/* On AArch64 the same compilers describe a prologue only once it is over. Up to there it has
 * changed nothing of the caller's but the stack pointer and the frame pointer. */
static bool undo_aarch64_prologue(const struct images *images, struct machine *machine)
{
    uint64_t start = 0;
    size_t size = 0;
    if (!images_function_at(images, machine->registers.pc, &start) ||
        start == machine->registers.pc)
        return false;
    const uint8_t *bytes = images_code_at(images, start, &size);
    struct cursor code = cursor_over(bytes, MIN(size, machine->registers.pc - start));
    uint64_t pushed = 0;
    bool has_frame = false;
    while (cursor_remaining(&code)) {
        uint32_t word = cursor_u32(&code);
        if ((word & 0xffc003e0) == 0xa98003e0) /* stp ..., [sp, #-N]! */
            pushed -= 8 * sign_extended(bits_of(word, 21, 15), 7);
        else if ((word & 0xffe00fe0) == 0xf8000fe0) /* str ..., [sp, #-N]! */
            pushed -= sign_extended(bits_of(word, 20, 12), 9);
        else if ((word & 0xffc003ff) == 0xd10003ff) /* sub sp, sp, #N */
            pushed += bits_of(word, 21, 10);
        else if ((word & 0xffc003ff) == 0x910003fd) /* add x29, sp, #N */
            has_frame = true;
        else if ((word & 0xffc003e0) != 0xa90003e0 &&
                 (word & 0xffc003e0) != 0xf90003e0) /* stp, str */
            return false;
    }
    unsigned frame = machine->arch->frame_pointer;
    if (has_frame)
        load(machine, frame, machine->registers.values[frame] - *stack_pointer(machine));
    *stack_pointer(machine) += pushed;
    return bytes && !machine->failed;
}

static bool return_to_caller(const struct machine *machine, struct registers *registers)
{
    *registers = machine->registers;
    registers->pc = registers->values[machine->loaded_pc ? ARM_PC : machine->arch->link_register];
    registers->known &= ~(UINT64_C(1) << machine->arch->link_register);
    return true;
}

bool epilogue_finish(const struct images *images, struct registers *registers, memory_reader *read,
                     void *context)
{
    struct machine machine = {arch_of_isa(images_isa_at(images, registers->pc)), *registers, read,
                              context};
    if (!machine.arch || machine.arch->link_register == ARCH_NO_REGISTER)
        return false;
    if (machine.arch->isa == ISA_AARCH64 && undo_aarch64_prologue(images, &machine))
        return return_to_caller(&machine, registers);
    uint64_t address = registers->pc;
    for (int i = 0; i < EPILOGUE_LIMIT; i++) {
        size_t size = 0;
        const uint8_t *bytes = images_code_at(images, address, &size);
        struct instruction instruction;
        if (!machine.arch->decode(bytes, size, address, &instruction))
            return false;
        bool leaves = is_tail_call(images, address, &instruction);
        if ((!leaves && !do_instruction(&machine, bytes, instruction.length)) || machine.failed)
            return false;
        if (leaves || instruction.kind == INSTRUCTION_RETURN)
            return return_to_caller(&machine, registers);
        address += instruction.length;
    }
    return false;
}

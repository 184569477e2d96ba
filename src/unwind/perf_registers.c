#include "unwind/perf_registers.h"

#include <linux/perf_event.h>

enum {
    PC = 0xfe,
    NONE = ARCH_NO_REGISTER
};

/* For each of the kernel's register numbers (asm/perf_regs.h), the DWARF number. */
struct perf_register_layout {
    enum isa machine, isa;
    uint64_t abi;
    uint8_t count;
    uint8_t numbers[33];
};

#define ZERO_TO_14 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14
#define ONE_TO_31 \
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, \
        27, 28, 29, 30, 31

/* clang-format off */
static const struct perf_register_layout layouts[] = {
    /* ax bx cx dx si di bp sp ip, flags and six segments, r8 to r15 */
    {ISA_X86_64, ISA_X86_64, PERF_SAMPLE_REGS_ABI_64, 24,
     {0, 3, 2, 1, 4, 5, 6, 7, PC, NONE, NONE, NONE, NONE, NONE, NONE, NONE,
      8, 9, 10, 11, 12, 13, 14, 15}},
    {ISA_X86_64, ISA_I386, PERF_SAMPLE_REGS_ABI_32, 9, {0, 3, 1, 2, 6, 7, 5, 4, PC}},
    {ISA_I386, ISA_I386, PERF_SAMPLE_REGS_ABI_32, 9, {0, 3, 1, 2, 6, 7, 5, 4, PC}},
    {ISA_AARCH64, ISA_AARCH64, PERF_SAMPLE_REGS_ABI_64, 33, {0, ONE_TO_31, PC}},
    {ISA_AARCH64, ISA_ARM, PERF_SAMPLE_REGS_ABI_32, 16, {ZERO_TO_14, PC}},
    {ISA_ARM, ISA_ARM, PERF_SAMPLE_REGS_ABI_32, 16, {ZERO_TO_14, PC}},
    {ISA_RISCV64, ISA_RISCV64, PERF_SAMPLE_REGS_ABI_64, 32, {PC, ONE_TO_31}},
    {ISA_RISCV32, ISA_RISCV32, PERF_SAMPLE_REGS_ABI_32, 32, {PC, ONE_TO_31}},
};
/* clang-format on */

uint64_t perf_registers_mask(enum isa machine)
{
    uint64_t mask = 0;
    for (const struct perf_register_layout *layout = layouts; layout < layouts + COUNT_OF(layouts);
         layout++)
        for (unsigned bit = 0; layout->machine == machine && bit < layout->count; bit++)
            mask |= (uint64_t)(layout->numbers[bit] != NONE) << bit;
    return mask;
}

static const struct perf_register_layout *find_layout(enum isa machine, uint64_t abi)
{
    for (const struct perf_register_layout *layout = layouts; layout < layouts + COUNT_OF(layouts);
         layout++)
        if (layout->machine == machine && layout->abi == abi)
            return layout;
    return NULL;
}

const struct arch *perf_registers_convert(enum isa machine, uint64_t abi, uint64_t mask,
                                          const uint64_t *values, struct registers *registers)
{
    const struct perf_register_layout *layout = find_layout(machine, abi);
    const struct arch *arch = layout ? arch_of_isa(layout->isa) : NULL;
    if (!arch)
        return NULL;
    *registers = (struct registers){0};
    bool has_pc = false;
    for (unsigned bit = 0; bit < layout->count; bit++) {
        if (!(mask >> bit & 1))
            continue;
        uint64_t value = arch->word_size == 4 ? (uint32_t)*values : *values;
        uint8_t number = layout->numbers[bit];
        values++;
        if (number == PC) {
            registers->pc = value;
            has_pc = true;
        } else if (number != NONE) {
            registers->values[number] = value;
            registers->known |= UINT64_C(1) << number;
        }
    }
    return has_pc && registers->known >> arch->stack_pointer & 1 ? arch : NULL;
}

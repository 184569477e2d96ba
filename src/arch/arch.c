#include "arch/arch.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

/* Of the sets that share an ELF machine, the first is the one that a file is taken to hold. */
static const struct arch *const arches[ISA_COUNT] = {
    [ISA_X86_64] = &arch_x86_64,   [ISA_I386] = &arch_i386,   [ISA_AARCH64] = &arch_aarch64,
    [ISA_ARM] = &arch_arm,         [ISA_THUMB] = &arch_thumb, [ISA_RISCV32] = &arch_riscv32,
    [ISA_RISCV64] = &arch_riscv64, [ISA_I8086] = &arch_i8086,
};

const struct arch *arch_of_isa(enum isa isa)
{
    return (unsigned)isa < ISA_COUNT ? arches[isa] : NULL;
}

const struct arch *arch_of_elf(uint16_t machine, uint8_t word_size)
{
    for (size_t isa = 0; isa < ISA_COUNT; isa++)
        if (arches[isa] && arches[isa]->elf_machine == machine &&
            arches[isa]->word_size == word_size)
            return arches[isa];
    return NULL;
}

const struct arch *arch_of_host(void)
{
#if defined(__x86_64__)
    return &arch_x86_64;
#elif defined(__i386__)
    return &arch_i386;
#elif defined(__aarch64__)
    return &arch_aarch64;
#elif defined(__arm__)
    return &arch_arm;
#elif defined(__riscv)
    return sizeof(void *) == 8 ? &arch_riscv64 : &arch_riscv32;
#else
    return NULL;
#endif
}

/* Outside x86 a register also goes by its number, as in r13 or x2. */
static bool is_numbered_name(const struct arch *arch, unsigned number, const char *name)
{
    if (arch->elf_machine == EM_X86_64 || arch->elf_machine == EM_386)
        return false;
    char numbered[16];
    snprintf(numbered, sizeof(numbered), "%c%u", arch->elf_machine == EM_ARM ? 'r' : 'x', number);
    return !strcasecmp(name, numbered);
}

uint8_t arch_register_number(const struct arch *arch, const char *name)
{
    for (unsigned number = 0; number < ARCH_REGISTER_COUNT; number++) {
        const char *known = arch->register_names[number];
        if (known && (!strcasecmp(name, known) || is_numbered_name(arch, number, name)))
            return (uint8_t)number;
    }
    if (!strcasecmp(name, "fp") || (arch->elf_machine == EM_RISCV && !strcasecmp(name, "s0")))
        return arch->frame_pointer;
    return strcasecmp(name, "lr") ? ARCH_NO_REGISTER : arch->link_register;
}

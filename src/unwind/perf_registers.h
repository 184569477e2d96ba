/* The user registers of a perf sample, which come in the kernel's order, by DWARF number. */
#pragma once

#include "arch/arch.h"

/* The sample_regs_user that unwinding needs on a machine of this kind; 0 if it is not known. */
uint64_t perf_registers_mask(enum isa machine);

/* `values` holds one number for each bit of `mask`, and `abi` is the PERF_SAMPLE_REGS_ABI_* before
 * them. Gives the CPU that the thread runs as, such as i386 on an x86-64 machine, or NULL if there
 * is no user state or it lacks the pc or the stack pointer. */
const struct arch *perf_registers_convert(enum isa machine, uint64_t abi, uint64_t mask,
                                          const uint64_t *values, struct registers *registers);

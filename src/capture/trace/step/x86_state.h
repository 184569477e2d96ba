/* What stepping needs to know of a stopped x86 thread beyond its general registers. */
#pragma once

#include "arch/arch.h"
#include "base/vector.h"

enum call_meaning {
    CALL_ORDINARY,
    CALL_MAPS,
    CALL_SIGRETURN,
    CALL_RSEQ
};

enum call_meaning x86_call_meaning(enum isa isa, int64_t number);

/* At the entry of a system call: makes it fail with ENOSYS. */
void x86_refuse_call(uint32_t tid);

/* Whether a conditional jump, which the thread stands before and whose target is the instruction
 * after it, will be taken. */
bool x86_condition_holds(uint32_t tid, const uint8_t *bytes, size_t length, enum isa isa);

/* Puts breakpoints in the debug registers in place of any others. False if they do not fit. */
bool x86_set_breakpoints(uint32_t tid, const u64_vector *addresses);

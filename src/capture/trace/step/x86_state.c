#include "capture/trace/step/x86_state.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#ifdef __x86_64__

enum {
    BREAKPOINT_LIMIT = 4,
    DEBUG_CONTROL = 7
};

static const struct {
    int number_64, number_32;
    enum call_meaning meaning;
} known_calls[] = {
    {SYS_mmap, 192, CALL_MAPS},
    {SYS_mmap, 90, CALL_MAPS},
    {SYS_munmap, 91, CALL_MAPS},
    {SYS_mprotect, 125, CALL_MAPS},
    {SYS_pkey_mprotect, 380, CALL_MAPS},
    {SYS_mremap, 163, CALL_MAPS},
    {SYS_shmat, 397, CALL_MAPS},
    {SYS_shmdt, 398, CALL_MAPS},
    {SYS_rt_sigreturn, 173, CALL_SIGRETURN},
    {SYS_rt_sigreturn, 119, CALL_SIGRETURN},
    {SYS_rseq, 386, CALL_RSEQ},
};

enum call_meaning x86_call_meaning(enum isa isa, int64_t number)
{
    for (size_t i = 0; i < COUNT_OF(known_calls); i++)
        if (number == (isa == ISA_I386 ? known_calls[i].number_32 : known_calls[i].number_64))
            return known_calls[i].meaning;
    return CALL_ORDINARY;
}

void x86_refuse_call(uint32_t tid)
{
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.orig_rax), -1L);
}

/* `code` is the low four bits of a jcc's opcode. */
static bool flags_meet(uint64_t flags, unsigned code)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    bool sign = flags >> 7 & 1, overflow = flags >> 11 & 1;
    const bool conditions[] = {overflow,
                               carry,
                               zero,
                               carry || zero,
                               sign,
                               parity,
                               sign != overflow,
                               zero || sign != overflow};
    return conditions[code >> 1] != (code & 1);
}

bool x86_condition_holds(uint32_t tid, const uint8_t *bytes, size_t length, enum isa isa)
{
    enum {
        LOOPNE = 0xe0,
        LOOPE = 0xe1,
        LOOP = 0xe2,
        JRCXZ = 0xe3,
        ADDRESS_SIZE = 0x67,
        IF_ZERO = 4
    };
    struct user_regs_struct registers = {0};
    ptrace(PTRACE_GETREGS, tid, NULL, &registers);
    while (length > 1 && !bytes[length - 1])
        length--; /* the displacement, which is 0 */
    uint8_t opcode = bytes[length - 1];
    unsigned width = (isa == ISA_I386 ? 32 : 64) >> (memchr(bytes, ADDRESS_SIZE, length) != NULL);
    uint64_t count = registers.rcx & UINT64_MAX >> (64 - width);
    switch (opcode) {
    case JRCXZ:
        return count == 0;
    case LOOP:
        return count != 1;
    case LOOPE:
    case LOOPNE:
        return count != 1 && flags_meet(registers.eflags, IF_ZERO) == (opcode == LOOPE);
    default:
        return flags_meet(registers.eflags, opcode & 0xf);
    }
}

static bool set_debug_register(uint32_t tid, size_t number, uint64_t value)
{
    return !ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg) + number * sizeof(value),
                   value);
}

bool x86_set_breakpoints(uint32_t tid, const u64_vector *addresses)
{
    uint64_t enabled = 0;
    if (!set_debug_register(tid, DEBUG_CONTROL, 0) || addresses->count > BREAKPOINT_LIMIT)
        return false;
    for (size_t i = 0; i < addresses->count; i++) {
        if (!set_debug_register(tid, i, addresses->items[i]))
            return false;
        enabled |= UINT64_C(1) << 2 * i;
    }
    return set_debug_register(tid, DEBUG_CONTROL, enabled);
}

#else /* The engine refuses to start on other CPUs. */

enum call_meaning x86_call_meaning(enum isa isa, int64_t number)
{
    return CALL_ORDINARY;
}

void x86_refuse_call(uint32_t tid)
{
}

bool x86_condition_holds(uint32_t tid, const uint8_t *bytes, size_t length, enum isa isa)
{
    return false;
}

bool x86_set_breakpoints(uint32_t tid, const u64_vector *addresses)
{
    return false;
}

#endif

#include "capture/remote/step/thread_calls.h"

enum {

    SHARES_THREAD_GROUP = 0x10000
};

struct convention {
    uint8_t number_register, flags_register; /* DWARF numbers */
    uint16_t exit, clone, fork, vfork;       /* the newer CPUs have only clone */
};

static const struct convention conventions[ISA_COUNT] = {
    [ISA_X86_64] = {0, 5, 60, 56, 57, 58}, [ISA_I386] = {0, 3, 1, 120, 2, 190},
    [ISA_ARM] = {7, 0, 1, 120, 2, 190},    [ISA_AARCH64] = {8, 0, 93, 220},
    [ISA_RISCV32] = {17, 10, 93, 220},     [ISA_RISCV64] = {17, 10, 93, 220},
};

enum thread_call thread_call_of(const struct arch *arch, const struct registers *registers)
{
    const struct convention *convention = &conventions[arch->isa];
    uint64_t number = registers->values[convention->number_register];
    if (!number)
        return CALL_OTHER;
    if (number == convention->clone)
        return registers->values[convention->flags_register] & SHARES_THREAD_GROUP
                   ? CALL_OTHER
                   : CALL_STARTS_PROCESS;
    if (number == convention->fork || number == convention->vfork)
        return CALL_STARTS_PROCESS;
    return number == convention->exit ? CALL_ENDS_THREAD : CALL_OTHER;
}

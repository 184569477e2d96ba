#include "capture/remote/cortex_m.h"

enum {
    RETURN_RESERVED = 1 << 1, /* 0 in EXC_RETURN; the link register is all ones after reset */
    RETURN_PROCESS_STACK = 1 << 2,
    RETURN_NO_FLOATING_POINT = 1 << 4,
    RETURN_NO_CALLEE_REGISTERS = 1 << 5, /* Armv8-M pushes them on leaving the secure state */

    STATUS_PADDED = 1 << 9, /* a word was skipped, to align the frame */
    STATUS_THUMB = 1 << 24,

    CALLEE_PART_SIZE = 40,
    FLOATING_POINT_PART_SIZE = 72,
    STACK_POINTER = 13,
};

struct exception_frame {
    uint32_t saved[6];
    uint32_t pc, status;
};

bool cortex_m_is_exception_return(uint64_t address)
{
    return address >> 7 == UINT32_MAX >> 7 && !(address & RETURN_RESERVED);
}

bool cortex_m_returns_to_process_stack(uint64_t exception_return)
{
    return exception_return & RETURN_PROCESS_STACK;
}

bool cortex_m_pop_frame(struct registers *registers, uint64_t stack,
                        bool (*read)(void *context, uint64_t address, void *bytes, size_t size),
                        void *context)
{
    static const uint8_t saved_numbers[] = {0, 1, 2, 3, 12, 14};
    uint64_t exception_return = registers->pc;
    struct exception_frame frame;
    if (!(exception_return & RETURN_NO_CALLEE_REGISTERS))
        stack += CALLEE_PART_SIZE;
    if (!read(context, stack, &frame, sizeof(frame)) || !(frame.status & STATUS_THUMB))
        return false;

    for (size_t i = 0; i < COUNT_OF(saved_numbers); i++) {
        registers->values[saved_numbers[i]] = frame.saved[i];
        registers->known |= UINT64_C(1) << saved_numbers[i];
    }
    registers->pc = frame.pc;
    registers->values[STACK_POINTER] =
        stack + sizeof(frame) + (frame.status & STATUS_PADDED ? sizeof(uint32_t) : 0) +
        (exception_return & RETURN_NO_FLOATING_POINT ? 0 : FLOATING_POINT_PART_SIZE);
    return true;
}

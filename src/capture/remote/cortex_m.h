/*
 * A Cortex-M enters a handler by pushing eight registers on the stack that was in use, and gives
 * it a return address, EXC_RETURN, whose bits say which stack that was and what else was pushed.
 */
#pragma once

#include "arch/arch.h"

/* Of the handler that runs, from xPSR; 0 in thread mode. */
static inline unsigned cortex_m_exception_number(uint64_t status)
{
    return status % 512;
}

bool cortex_m_is_exception_return(uint64_t address);
bool cortex_m_returns_to_process_stack(uint64_t exception_return);

/* With EXC_RETURN in registers->pc, puts in the state that the frame at `stack` holds. False, with
 * nothing changed, if that cannot be read or is no exception frame. */
bool cortex_m_pop_frame(struct registers *registers, uint64_t stack,
                        bool (*read)(void *context, uint64_t address, void *bytes, size_t size),
                        void *context);

/* Whether a Linux system call that a thread stands at will end that thread, or fork. Stubs need
 * to be handled with care around those. */
#pragma once

#include "arch/arch.h"

enum thread_call {
    CALL_OTHER,
    CALL_ENDS_THREAD,
    CALL_STARTS_PROCESS
};

enum thread_call thread_call_of(const struct arch *arch, const struct registers *registers);

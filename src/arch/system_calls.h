/* The names of the system calls of the processes that this machine can run. */
#pragma once

#include "arch/arch.h"

/* NULL for a call that is newer than the headers that footfall was built with. */
const char *system_call_name(enum isa isa, int64_t number);

/* When a sleeping thread last ran, as the scheduler noted it. */
#pragma once

#include "base/common.h"

/* By clock_now(), or 0 if the kernel does not say. It errs on the late side, by the time that
 * interrupts and the hypervisor have since taken from that thread's CPU. */
uint64_t last_run_time(uint32_t tid);

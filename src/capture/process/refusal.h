/*
 * Why the kernel will not let footfall look into a process. One check guards ptrace, the process's
 * memory and /proc/PID/syscall, and it answers only EPERM or EACCES, so this works out the cause.
 */
#pragma once

#include "capture/process/procfs.h"

/* The cause and remedy of a failure with errno `number`: no such process, a kernel thread, another
 * owner, not dumpable, Yama, another tracer, or a sandbox. The error's number is ESRCH if the
 * thread has ended. */
ERROR_RESULT struct error *refusal_explain(uint32_t tid, int number);

/* NULL if footfall may read the process's memory and registers. It does not disturb the process. */
MUST_CHECK struct error *refusal_check(uint32_t pid);

bool refusal_is_dumpable(uint32_t tid, const struct thread_status *status);

/* kernel.yama.ptrace_scope, which is 0 on a kernel without Yama. */
int refusal_yama_scope(void);
/* What the user can do about that scope, or NULL if it does not hold this process back. */
const char *refusal_yama_remedy(void);

/* Whether footfall has CAP_SYS_PTRACE, as root outside a container does. */
bool refusal_is_privileged(void);

/*
 * Has a stopped thread make system calls for footfall. The call is made from a few bytes written
 * over the padding at the end of the vDSO, which go on to restore the thread's signal mask and
 * registers: if the recorder dies half-way, the thread finds its own way back.
 */
#pragma once

#include "capture/process/seccomp_filters.h"
#include "capture/trace/translate/code/source.h"
#include "capture/trace/translate/control/waiting.h"
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

/* Of every translated thread. */
#define SEIZE_OPTIONS \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

/* What it takes to inject calls into an address space. */
struct injector {
    const struct code_source *source;
    const struct filters *filters;
    const struct waiting *waiting;
    uint64_t padding_end; /* or 0 until it is first needed */
};

struct injection {
    struct injector *injector;
    uint32_t tid;
    const struct user_regs_struct *registers;
    uint64_t code; /* its address in the target */
    uint64_t signal_mask;
    bool unfiltered; /* seccomp is suspended */
    bool broken;     /* the thread is no longer ours to steer */
};

MUST_CHECK struct error *injection_begin(struct injection *injection, struct injector *injector,
                                         uint32_t tid, const struct user_regs_struct *registers);
/* Afterwards the thread is stopped with `registers` again. */
void injection_end(struct injection *injection);

/* Puts a string in the target until the next is, and gives its address. 0 if it is too long. */
uint64_t injection_string(const struct injection *injection, const char *string);

/* `result` may be NULL. A call that fails is an error, with its errno. */
MUST_CHECK struct error *injection_call(struct injection *injection, const char *name, long number,
                                        const uint64_t arguments[6], uint64_t *result);

#define INJECT(injection, result, call, ...) \
    injection_call(injection, #call, SYS_##call, (const uint64_t[6]){__VA_ARGS__}, result)

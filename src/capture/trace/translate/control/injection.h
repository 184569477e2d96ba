/*
 * Has a stopped thread make system calls for footfall. The call is made from a few bytes written
 * over the padding at the end of the vDSO, which go on to restore the thread's signal mask and
 * registers: if the recorder dies half-way, the thread finds its own way back.
 */
#pragma once

#include "capture/process/seccomp_filters.h"
#include "capture/process/tracee.h"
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
    struct {
        uint64_t end; /* or 0 until it is first needed */
        bool has_room_for_batch;
    } padding;
};

struct injection {
    struct injector *injector;
    uint32_t tid;
    const struct user_regs_struct *registers;
    uint64_t code; /* its address in the target */
    uint64_t signal_mask;
    bool unfiltered;      /* seccomp is suspended */
    bool broken;          /* the thread is no longer ours to steer */
    bool needs_interrupt; /* a stop may have used one up, or is outside the kernel's signal code */
};

MUST_CHECK struct error *injection_begin(struct injection *injection, struct injector *injector,
                                         uint32_t tid, const struct user_regs_struct *registers);
/* Afterwards the thread is stopped with `registers` again. */
void injection_end(struct injection *injection);

/* Puts a string in the target until the next is, and gives its address. 0 if it is too long. */
uint64_t injection_string(const struct injection *injection, const char *string);

/* Resumes the thread by that ptrace request, and waits for its next stop. */
MUST_CHECK struct error *injection_resume(struct injection *injection, int request, int signal,
                                          struct tracee_stop *stop);
/* Blocks its signals, and leaves it where it would make a harmless call and go back. */
void injection_rest(const struct injection *injection);
/* At a stop for a signal: has the kernel queue that one in its place, for later. */
MUST_CHECK struct error *injection_requeue(struct injection *injection, const siginfo_t *details);

/* `result` may be NULL. A call that fails is an error, with its errno. */
MUST_CHECK struct error *injection_call(struct injection *injection, const char *name, long number,
                                        const uint64_t arguments[6], uint64_t *result);

#define INJECT(injection, result, call, ...) \
    injection_call(injection, #call, SYS_##call, (const uint64_t[6]){__VA_ARGS__}, result)

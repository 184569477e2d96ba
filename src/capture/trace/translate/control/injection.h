/*
 * Has a stopped thread make system calls for footfall. The call is made from a few bytes written
 * over the padding at the end of the vDSO, which go on to restore the thread's signal mask and
 * registers: if the recorder dies half-way, the thread finds its own way back.
 */
#pragma once

#include "capture/trace/translate/control/translator.h"
#include <sys/syscall.h>

struct injection {
    struct guest *guest;
    const struct user_regs_struct *registers;
    uint64_t code, name; /* addresses in the target; the second of the string "footfall" */
    uint64_t signal_mask;
    bool unfiltered; /* seccomp is suspended */
    bool broken;     /* the thread is no longer ours to steer */
};

MUST_CHECK struct error *injection_begin(struct injection *injection, struct guest *guest,
                                         const struct user_regs_struct *registers);
/* Afterwards the thread is stopped with `registers` again. */
void injection_end(struct injection *injection);

/* `result` may be NULL. A call that fails is an error, with its errno. */
MUST_CHECK struct error *injection_call(struct injection *injection, const char *name, long number,
                                        const uint64_t arguments[6], uint64_t *result);

#define INJECT(injection, result, call, ...) \
    injection_call(injection, #call, SYS_##call, (const uint64_t[6]){__VA_ARGS__}, result)

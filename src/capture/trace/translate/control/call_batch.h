/*
 * Injects several system calls for one ptrace stop, where each would take two.
 *
 * The thread runs them all from a piece of code, and then sends itself SIGWINCH, which stops it for
 * the recorder. If the recorder has died it gets that signal, which does a program no harm.
 */
#pragma once

#include "capture/trace/translate/control/injection.h"

/* Later calls can use what the first two gave. */
enum batch_result {
    NO_RESULT,
    FIRST_RESULT,
    SECOND_RESULT,
    BATCH_RESULT_LIMIT
};

struct batched_call {
    const char *name;
    long number;
    uint64_t arguments[6];
    uint8_t added[6]; /* enum batch_result: what is added to each argument */
};

#define BATCHED(call, ...) \
#call, SYS_##call, \
    { \
        __VA_ARGS__ \
    }

#define BATCH_NOT_GIVEN UINT64_MAX

/* Stops at the first call that fails. `results` is by enum batch_result, and is set even then. */
MUST_CHECK struct error *call_batch_make(struct injection *injection,
                                         const struct batched_call *calls, size_t count,
                                         uint64_t results[BATCH_RESULT_LIMIT]);

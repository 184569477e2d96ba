/*
 * What is left to do of an x86-64 system call that was interrupted, as up to three further calls.
 * The table in call_remainder.c lists every call that the kernel does not restart exactly.
 */
#pragma once

#include "base/common.h"

/* The kernel's own results, which only a tracer sees. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516
};

enum {
    SYSTEM_CALL_LENGTH = 2
};

static inline bool call_result_restarts(int64_t result)
{
    return result == -ERESTARTSYS || result == -ERESTARTNOINTR || result == -ERESTARTNOHAND ||
           result == -ERESTART_RESTARTBLOCK;
}

/* As the program made it. */
struct stopped_call {
    uint32_t tid;
    int64_t number;
    uint64_t arguments[6];
    int64_t result;
    uint64_t pc; /* after the instruction */
    uint64_t began;
};

/* One further call. The sixth argument stays the program's. */
struct call_part {
    uint64_t number, arguments[5];
    int64_t whole;   /* the result after which the next part is made */
    int64_t done;    /* by the parts before it, in the units of the program's result */
    int64_t if_zero; /* the program's result if this gives 0 and nothing was done */
};

struct call_remainder {
    struct call_part parts[3];
    size_t part_count; /* with none, the call is made again as it was */

    /* What the parts point to: the last `data_size` bytes of `data`, which the caller puts below
     * `data_end` in the target. */
    uint64_t data_end;
    uint8_t data[160];
    size_t data_size;
};

/* False if the call is over, or the kernel will restart it exactly. Zero all of `remainder` but
 * `data_end`. */
bool call_remainder_find(const struct stopped_call *call, struct call_remainder *remainder);

/* Whether what is left of such a call can depend on when it began. */
bool call_may_time_out(int64_t number);

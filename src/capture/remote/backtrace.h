/* The stack of a halted thread, from the images' unwind information and few reads of memory. */
#pragma once

#include "capture/remote/target.h"
#include "unwind/unwind.h"

enum {
    STACK_LINE_SIZE = 512,
    STACK_LINE_COUNT = 8
};

struct stack_line {
    uint64_t address;
    size_t size;
    uint8_t bytes[STACK_LINE_SIZE];
};

struct backtrace {
    struct remote_target *target;
    struct unwinder *unwinder;
    struct map handlers; /* a function's address -> whether only an exception can have entered it */

    /* Of the last walk. */
    unwind_frame_vector frames; /* leaf first */
    enum stack_end end;
    struct register_file registers;
    size_t handler_frames; /* those above a Cortex-M's innermost exception frame; 0 without one */
    uint64_t interrupted;  /* the pc in that frame */

    uint64_t thread;
    struct stack_line lines[STACK_LINE_COUNT];
    size_t lines_read;
    struct registers last_state; /* that the unwinder came to */
    struct error *error;
};

void backtrace_init(struct backtrace *backtrace, struct remote_target *target);
void backtrace_deinit(struct backtrace *backtrace);

MUST_CHECK struct error *backtrace_walk(struct backtrace *backtrace, uint64_t thread);
/* The last walk as a stack of the recording, without so many frames at the leaf. */
stack_id backtrace_intern(const struct backtrace *backtrace, size_t skipped);

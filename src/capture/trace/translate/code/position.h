/*
 * The way back from any instruction of the cache to the program's own state. Signals, faults,
 * detaching and emptying the cache all rest on it.
 */
#pragma once

#include "capture/trace/translate/code/cache.h"
#include <sys/user.h>

enum standing {
    STANDING_IN_ROUTE,     /* `progress` bytes into `route`, or with none at its fork */
    STANDING_AFTER_LOOKUP, /* the log's last route lacks its fork */
    STANDING_AFTER_CALL,   /* the log's last route is a system call, whose return is not logged */
    STANDING_AFTER_SIGRETURN,
};

struct position {
    enum standing standing;
    uint64_t pc;
    uint64_t log;    /* the address of the last byte of the thread's log */
    unsigned logged; /* how many of its bytes are an unfinished route's */
    route_id route;
    unsigned progress;
    bool frame_patched; /* see HELD_FRAME_PATCHED */
    bool in_kernel; /* the kernel is returning from the program's call, not from the runtime's */
};

/* Of a thread that is stopped in the cache. Changes `registers` into the program's. `state` is a
 * copy. False if it is nowhere that generated code can be. */
bool position_of_stopped(const struct code_cache *cache, const struct shared_state *state,
                         struct user_regs_struct *registers, struct position *position);

/* Of a thread that waits for an answer, and so has its registers in its state. */
bool position_of_asking(const struct code_cache *cache, const struct shared_state *state,
                        struct position *position);

/* The other way: fills in a state from the program's registers. */
void position_save_registers(struct shared_state *state, const struct user_regs_struct *registers);

/*
 * How a recording ended: the crashes in it, with all that is known of each. A process that a signal
 * such as SIGTERM or SIGPIPE ended has not crashed.
 */
#pragma once

#include "recording/model/recording.h"

enum {
    ENDING_CRASH_LIMIT = 8
};

struct described_crash {
    process_id process;
    thread_id thread;  /* none if it is not known which of several */
    uint32_t signal;   /* or 0 */
    const char *name;  /* "SIGSEGV", "HardFault" */
    const char *cause; /* "address not mapped"; or "" */
    bool has_address;
    uint64_t address;  /* that could not be accessed */
    u32_vector frames; /* innermost first, inlined ones included; empty if they are not known */
    bool is_cut;       /* it had more callers */
    frame_id culprit;  /* the innermost of them in the program's own code, else the innermost */
    char *summary;     /* all this but the stack, in one sentence */
};

struct ending {
    VECTOR(struct described_crash) crashes; /* the earliest first, up to the limit */
    size_t crash_count;                     /* of all */
};

/* A trace's stacks need the file, so a recording that is still being written has none. */
void ending_find(struct recording *recording, struct ending *ending);
void ending_deinit(struct ending *ending);

/* Quick, since it looks for no stack. */
bool ending_has_crash(const struct recording *recording);

/* The process that the recording began with, after its last exec; or NULL. */
const struct process *ending_first_process(const struct recording *recording);

/* Whether it holds some stretch of a run, whose length a limit or the user chose. */
bool ending_is_excerpt(const struct recording *recording);

/* The signal that ended a process, or 0. */
uint32_t ending_signal_of(const struct process *process);

/* "SIGSEGV", or for a real-time signal "signal". */
const char *ending_signal_name(uint32_t signal);

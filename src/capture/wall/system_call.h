/* The system calls of the processes that this machine can run. */
#pragma once

#include "arch/system_calls.h"
#include "capture/perf/record.h"

/* Whether a thread's pc is just after the call that it is in or has come from. After a successful
 * execve it is at the start of the new program. */
bool system_call_precedes_pc(const char *name, int64_t number, bool is_unfinished);

/* The call that a thread with these registers has just made, going by the code before its pc, or
 * -1 if that does not show one. For when the kernel does not say. */
int64_t system_call_before(uint32_t tid, enum isa isa, const struct registers *registers);

/* The code before places where samples were taken of late. All zeroes is none. */
struct call_sites {
    struct call_site {
        uint32_t pid;
        uint64_t pc, good_until;
        uint8_t code[8];
    } sites[64];
};

/* The name of the call in which a perf sample caught a thread, or none. */
string_id system_call_of_sample(struct call_sites *sites, struct recording *recording,
                                const struct perf_sample *sample);

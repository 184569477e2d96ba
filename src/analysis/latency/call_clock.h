/*
 * The time at each instruction of a timed call, without footfall's pauses. It is measured at each
 * system call and where a timed call begins or ends, and runs evenly with the instructions between.
 */
#pragma once

#include "analysis/call_selection.h"

struct clock_point {
    uint64_t instruction, time;
};

struct call_clock {
    VECTOR(struct clock_point) points; /* neither goes down; times are ns from the call's start */
};

/* Of one call. `clock` starts zeroed. */
MUST_CHECK struct error *call_clock_init(struct call_clock *clock,
                                         const struct recording *recording,
                                         const struct call_selection *call);
void call_clock_deinit(struct call_clock *clock);

/* Once so many instructions had run, and any system call among them had returned. */
uint64_t call_clock_at(const struct call_clock *clock, uint64_t instruction);

/*
 * A way to run many instructions with one resume, and still know each of them. The plan is a tree
 * of the paths ahead in which no address comes twice, with a breakpoint on each leaf. Wherever the
 * thread then stops, even for a signal, only one path leads there.
 *
 * An interrupt handler would run unseen in the middle, so this is for processes alone.
 */
#pragma once

#include "capture/remote/step/fetcher.h"

enum {
    PLAN_STEP_LIMIT = 128,
    PLAN_LEAF_LIMIT = 6
};

struct plan_step {
    struct remote_instruction instruction;
    uint32_t before; /* the step that leads to it; step 0 is where the thread stands */
};

struct run_plan {
    struct plan_step steps[PLAN_STEP_LIMIT];
    struct breakpoint leaves[PLAN_LEAF_LIMIT];
    size_t step_count, leaf_count;
};

/* No path goes past an address of `stops`. */
MUST_CHECK struct error *run_plan_make(struct run_plan *plan, struct fetcher *fetcher,
                                       const struct remote_instruction *first,
                                       const u64_vector *stops);

/* The steps after the first up to the one at an address, in order. False if none is there. */
bool run_plan_path(const struct run_plan *plan, uint64_t address, uint32_t path[PLAN_STEP_LIMIT],
                   size_t *length);

/* Of the instruction that a stub is to replace with a breakpoint. */
uint8_t breakpoint_size(enum isa isa, uint8_t length);

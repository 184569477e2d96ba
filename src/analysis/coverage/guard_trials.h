/*
 * An instruction that ran does not show that its line did. An optimiser turns a small `if` into
 * arithmetic, hoists code above its test, and lets two lines share one tail. What does show it is
 * the test: a branch of the guard's own went one way, and that way alone leads to the body's code.
 *
 * So each guard in a copy of a function is proven, refuted (its body has code, and none of it ran),
 * or neither.
 */
#pragma once

#include "analysis/coverage/routine.h"

struct guard_trial {
    bool has_test; /* some branch is of its test */
    bool proven, refuted;
    uint64_t passes; /* if proven: about how often the body was entered */
};

/* For one copy. */
struct guard_trials {
    const struct routine *routine;
    struct pieces pieces;
    const struct tally_file *file;           /* that the function is in; it has an outline */
    const struct outline_function *function; /* or NULL */
    VECTOR(struct guard_trial) trials;
    struct map by_guard; /* a guard -> its index in `trials` + 1 */
    struct map vouched;  /* map_key(guard, block): the block runs only when the body does */
    struct map senses; /* a block that ends in the deciding branch of a test -> enum branch_sense */
};

/* `line` is where the function is declared, or 0. */
void guard_trials_hold(const struct routine *routine, struct pieces pieces,
                       const struct tally_file *file, uint32_t line, struct guard_trials *trials);
void guard_trials_deinit(struct guard_trials *trials);

/* The guard that a line really depends on in this copy, or 0: a macro without a branch is none. */
uint32_t guard_trials_guard_of(const struct guard_trials *trials, const struct outline_line *line);

struct guard_trial guard_trials_result(const struct guard_trials *trials, uint32_t guard);

/* Whether that guard, or one around it, is refuted. */
bool guard_trials_refute(const struct guard_trials *trials, uint32_t guard);

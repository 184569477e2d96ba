/*
 * Call stacks from a list of instructions of which only the function and offset are known. Coming
 * to offset 0 is a call, and coming into the middle of another function is a return to it. That
 * says nothing about a function that calls itself, so the list is gone through twice: first to
 * learn how each instruction behaves, then to follow the stack.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct named_place {
    uint32_t function; /* from 1 */
    uint32_t offset;
};

/* All zeroes to begin with. */
struct name_stacks {
    struct map behaviour; /* of each place that ran */
    struct map returning; /* functions that were seen to return */
    struct map open;      /* function -> how many frames it has */
    struct named_place previous;
    VECTOR(struct named_place) frames; /* root first: the last instruction that ran in each */
};

void name_stacks_deinit(struct name_stacks *stacks);

/* The first pass. */
void name_stacks_learn(struct name_stacks *stacks, struct named_place place);

/* The second. Tells how many of the frames stay when `place` comes, and whether it adds one.
 * `is_part` if it is in code that the compiler split off from its function, or that has no name. */
size_t name_stacks_judge(const struct name_stacks *stacks, struct named_place place, bool is_part,
                         bool *adds);
void name_stacks_apply(struct name_stacks *stacks, struct named_place place, size_t kept,
                       bool adds);

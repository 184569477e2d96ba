/*
 * How much each stack of each thread weighs, whichever mode recorded it. The call tree, the
 * breakdowns and most exports are made from this. Stacks carry their markers as frames: a cut one
 * begins with [truncated], and a guessed one with [estimated].
 */
#pragma once

#include "analysis/filter.h"

/* What a view must tell apart. A trace is cheaper to sum up where functions are enough. */
enum profile_detail {
    DETAIL_FUNCTIONS, /* a location may stand for others with the same chain of functions */
    DETAIL_ADDRESSES,
};

struct profile_entry {
    thread_id thread;
    stack_id stack;
    uint8_t state;   /* enum thread_state */
    uint64_t count;  /* in recording_unit() */
    uint64_t weight; /* in the event's unit; equal to `count` in a trace */
    uint64_t calls;  /* traces: how often the leaf's outermost function was entered from here */
};

struct profile {
    struct recording *recording;
    bool no_inline;
    bool has_calls;
    bool has_stacks; /* false for --counts, where each stack is only its leaf */
    VECTOR(struct profile_entry) entries;
    uint64_t count, weight; /* of all entries */
};

void profile_deinit(struct profile *profile);

/* Gives samples' stacks their markers, remembering each. All zeroes is ready for use. */
struct stack_marker {
    struct map marked;
};

void stack_marker_deinit(struct stack_marker *marker);
stack_id stack_marker_apply(struct stack_marker *marker, struct recording *recording,
                            const struct sample *sample);

/* The part of a sample that is chosen, whose count may be 0. Its stack has its markers, which
 * --focus and --ignore see too. */
struct sample selection_choose(struct selection *selection, struct stack_marker *marker,
                               const struct sample *sample);

/* Appends a location's frames, outermost first; only the outermost with `no_inline`. */
void profile_append_frames(struct recording *recording, location_id location, bool no_inline,
                           u32_vector *frames);

/* Replaces `locations` with those of a stack, root first. */
void profile_stack_locations(const struct recording *recording, stack_id stack,
                             u32_vector *locations);

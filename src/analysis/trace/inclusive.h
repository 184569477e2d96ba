/* How many instructions ran between each call, or tail call, and its return. Only the outermost
 * call of a function counts, so that the calls into it add up to its total even in a recursion. */
#pragma once

#include "analysis/trace/replay.h"

/* Set `recording` and zero the rest. */
struct inclusive {
    struct recording *recording;
    struct map sums; /* from and to, as in struct trace_edge -> instructions */

    struct map nests; /* the thread's contexts -> struct open_calls */
    struct open_calls *nest;
    thread_id thread;
    uint32_t context;
    struct owner *owners; /* of each block's start, once it is known */
};

void inclusive_deinit(struct inclusive *inclusive);

/* Give it each thread's steps together. `has_edge`: the step ends in a taken call or jump. */
void inclusive_take(struct inclusive *inclusive, const struct replay_step *step,
                    struct replay_stack stack, bool has_edge);
/* Ends the calls that are still open. */
void inclusive_finish(struct inclusive *inclusive);

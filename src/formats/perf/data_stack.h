/* A sample's stack, from whichever it carries: a copy to unwind, a call chain, or LBR's calls. */
#pragma once

#include "formats/perf/data_sample.h"
#include "recording/tracker/stack_walk.h"

struct data_stacks {
    struct recording *recording;
    struct tracker *tracker;
    struct stack_walker *walker;
    u64_vector kernel, user, guest; /* of the present sample, innermost first */
};

void data_stacks_init(struct data_stacks *stacks, struct recording *recording,
                      struct tracker *tracker);
void data_stacks_deinit(struct data_stacks *stacks);

/* `mode` is the record's PERF_RECORD_MISC_KERNEL or the like. */
struct walked_stack data_stacks_walk(struct data_stacks *stacks, struct tracked_process *process,
                                     const struct data_sample *sample, unsigned mode);

/* Whether the event's branch records are the calls on the stack, rather than the last branches. */
static inline bool data_event_has_call_records(const struct data_event *event)
{
    return event->layout.branch_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

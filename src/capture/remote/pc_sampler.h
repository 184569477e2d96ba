/* Samples a Cortex-M without halting it: a probe can read its DWT_PCSR register at any time. */
#pragma once

#include "capture/remote/target.h"

struct pc_sampler {
    struct remote_target *target;
    thread_id thread;
    bool enabled_unit; /* the DWT was off, and is to be so again */
};

/* The target runs freely. Fails if it has no such register. */
MUST_CHECK struct error *pc_sampler_begin(struct pc_sampler *sampler, struct remote_target *target);
/* Also for one that is zeroed, or failed to begin. */
MUST_CHECK struct error *pc_sampler_end(struct pc_sampler *sampler);

/* `sample` has the time and the weight. */
MUST_CHECK struct error *pc_sampler_take(struct pc_sampler *sampler, struct sample sample);

/* V8's CPU profile, which is a file of its own or comes piece by piece in the events of a trace. */
#pragma once

#include "formats/chrome/samples.h"

/* All zeroes is empty. */
struct v8_profile {
    struct frame_tree tree;
    timed_sample_vector samples;
    uint64_t time; /* that the next of the "timeDeltas" counts from */
};

void v8_profile_deinit(struct v8_profile *profile);

/* Adds the nodes and samples of `part`. `timing` is the object that has their times. */
MUST_CHECK struct error *v8_profile_add(struct v8_profile *profile, struct recording *recording,
                                        const json_t *part, const json_t *timing);

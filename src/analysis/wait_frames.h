/* Finds the program's own code in a stack, under the frames that only carry out a wait for it. */
#pragma once

#include "base/vector.h"
#include "recording/model/recording.h"

/* Replaces `frames` with those of a stack, outermost first. */
void wait_frames_list(struct recording *recording, stack_id stack, bool no_inline,
                      u32_vector *frames);

/* Leaves the program's own frames, the markers, and each runtime function that the program called
 * itself. A stack with none of the program's frames keeps all but the kernel's. */
void wait_frames_fold(const struct recording *recording, u32_vector *frames);

enum {
    WAIT_PLACE_CALLERS = 2
};

/* Where in the program a stack is. The site is often a wrapper, which its callers tell apart. */
struct wait_place {
    frame_id site; /* its innermost own frame; else the innermost outside the kernel, or none */
    function_id callers[WAIT_PLACE_CALLERS]; /* its own functions above that, innermost first */
};

struct wait_place wait_frames_place(struct recording *recording, stack_id stack, bool no_inline);

static inline frame_id wait_frames_site(struct recording *recording, stack_id stack, bool no_inline)
{
    return wait_frames_place(recording, stack, no_inline).site;
}

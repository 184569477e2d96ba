/* The first branch at which two traces go different ways. */
#pragma once

#include "analysis/diff/diff.h"

/* One trace at that branch. Ids are of its own recording. */
struct parting_side {
    thread_id thread;
    uint64_t instruction; /* how many the thread had run since the start symbol */
    location_id from;     /* the branch; none if this trace had ended */
    location_id to;       /* where it went on to; none if that is not known */
    bool conditional, taken;
    u32_vector callers; /* location_ids, innermost first */
};

struct parting {
    bool found;
    uint64_t common; /* branch instructions that went the same way before */
    struct parting_side sides[2];
};

/* Follows the thread of each trace that first enters `start`, from there. With `own_code`, branches
 * inside the system's libraries are passed over. `parting` is to be deinitialised in any case. */
MUST_CHECK struct error *parting_find(const struct subject *old, const struct subject *new,
                                      const char *start, bool own_code, struct parting *parting);
void parting_deinit(struct parting *parting);

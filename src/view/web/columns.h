/*
 * Samples and their stacks as columns of numbers, which page/payload.js reads into typed arrays.
 * Only the stacks, locations and frames that the samples use are kept, under new numbers.
 */
#pragma once

#include "analysis/moments.h"
#include "base/buffer.h"
#include "view/web/catalog.h"

struct numbering {
    u32_vector numbers; /* by id; 0 for one that is not used */
    u32_vector ids;     /* by number */
};

struct columns {
    struct cataloguer *cataloguer;
    const struct moments *moments;
    bool no_inline;
    struct numbering stacks, locations, frames, threads;
    /* By the number of a location: the number of its instruction among all listings, or 0. */
    u32_vector instructions;
};

/* The caller may fill in `instructions` before the columns are written. */
void columns_init(struct columns *columns, struct cataloguer *cataloguer,
                  const struct moments *moments, bool no_inline);
void columns_deinit(struct columns *columns);

/* What a diff takes of each sample. */
enum compared {
    COMPARED_NOTHING,
    COMPARED_COUNTS,
    COMPARED_WEIGHTS
};

void columns_append(struct columns *columns, enum compared compared, struct buffer *bytes);

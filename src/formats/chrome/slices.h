/*
 * The slices of a trace. footfall's own say what each counted, and nest in the order of the file.
 * Any other tool's come in any order, nest by their times, and give each stack the time that it was
 * innermost.
 */
#pragma once

#include "formats/chrome/tasks.h"

struct slice {
    size_t thread; /* an index in the tasks */
    uint64_t start, end;
    size_t order;         /* in the file */
    size_t parent;        /* an index plus one, or 0 */
    char phase;           /* 'B', 'E' or 'X'; a 'B' that has found its 'E' becomes an 'X' */
    location_id location; /* none for an 'E' without a name */
    uint64_t self;
    struct import_stack stack;
};

/* Set the first two fields and zero the rest. */
struct slices {
    struct chrome_tasks *tasks;
    bool are_ours;
    VECTOR(struct slice) items;
};

void slices_deinit(struct slices *slices);

/* Takes in an event of phase B, E or X. False if it has no time. */
bool slices_add(struct slices *slices, const json_t *event, char phase);

/* Adds the samples of `event`. Slices that never end last until `last_time`, or the last slice. */
MUST_CHECK struct error *slices_finish(struct slices *slices, uint64_t last_time, uint16_t event);

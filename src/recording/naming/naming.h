/* Gives names, lines and inlined frames to the addresses that a recording holds. */
#pragma once

#include "binary/search/binaries.h"
#include "recording/model/recording.h"

/* How the note about a module that could not be named begins. */
#define NAMING_FAILURE_PREFIX "no names for "

/* Adds a span for each location and trace block that has none yet, so it can be called again as a
 * recording grows. A binary that is missing or changed gets a note, and is not an error. */
void naming_add_spans(struct recording *recording, struct binaries *binaries,
                      struct progress *progress);

/* How well the addresses that a recording holds in one module are named. */
struct naming_score {
    uint64_t addresses, with_symbol, with_line;
};

struct naming_outcome {
    module_id module;
    struct naming_score before, after;
};

typedef VECTOR(struct naming_outcome) naming_outcome_vector;

/* Names every module afresh, and keeps the new names where they are better than the old. Not while
 * a writer is attached. `outcomes` may be NULL; else it gets each module that holds addresses. */
void naming_improve(struct recording *recording, struct binaries *binaries,
                    struct progress *progress, naming_outcome_vector *outcomes);

/*
 * Adds recordings together, one at a time, so that only the sum stays in memory. Every
 * address keeps the name that its own file gave it. Files that know their date are laid out on one
 * clock; a thread that several of them saw on the same machine is one thread.
 */
#pragma once

#include "base/progress.h"
#include "recording/model/recording.h"

/* All zeroes is ready for use. */
struct merger {
    struct recording *sum;
    size_t parts;
    uint64_t origin_date;          /* when the first dated part began, or 0 */
    struct map processes, threads; /* hashes of what identifies them -> ids */
    struct map names;              /* for import_addressed() */
    bool weights_differ;           /* event 0 joins events of different units */
};

void merger_deinit(struct merger *merger);

/* `part` must be named, and is of no further use. A trace gives the instructions of each stack. */
MUST_CHECK struct error *merger_add(struct merger *merger, struct recording *part,
                                    struct progress *progress);

/* The caller owns the result. */
struct recording *merger_finish(struct merger *merger);

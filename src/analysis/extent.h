/* How much of a recording a filter chooses, for the line that heads a view. */
#pragma once

#include "analysis/filter.h"

struct extent {
    uint64_t duration;
    size_t processes, threads; /* each once, however often it calls exec */
    /* Of the chosen samples; or of all, in a trace and where nothing is filtered. */
    struct recording_totals totals;
};

/* A trace's threads are those that the filter allows, and others those with a chosen sample. */
struct extent extent_of(struct recording *recording, const struct filter *filter);

/* How often the source lines of an annotated trace ran: what `coverage` says of them. */
#pragma once

#include "analysis/coverage/covered.h"
#include "analysis/source/heat.h"

struct line_runs {
    bool known;     /* it has a count */
    bool undecided; /* it has none, because optimisation hides whether it ran */
    uint64_t count;
    const struct covered_branch *branches; /* for branch_text.h */
    size_t branch_count;
};

struct line_runs line_runs_of(const struct covered_file *file, uint32_t line);

/* Starts zeroed but for the first two. It works out the coverage when it is first asked. */
struct line_counter {
    const struct subject *subject;
    const struct heat *heat;
    bool has_coverage;
    struct coverage coverage;
    struct map files; /* a struct source_text -> its struct covered_file, or NULL */
};

void line_counter_deinit(struct line_counter *counter);

/* False for a file that coverage does not count, such as the system's. */
bool line_counter_find(struct line_counter *counter, const struct source_text *source,
                       uint32_t line, struct line_runs *runs);

/*
 * The one rule for how often a line ran. A line can be in a binary many times: in each copy of an
 * inline function or a template, and in several pieces within one copy. Pieces of one copy are the
 * same passes through the line, so the most that any ran is the copy's count; copies add up.
 *
 * In optimised code a line has run only if its guard is proven (guard_trials.h), and has not run
 * only if one is refuted. The rest is undecided.
 */
#pragma once

#include "analysis/coverage/guard_trials.h"

enum line_verdict {
    VERDICT_NOT_RUN,
    VERDICT_UNDECIDED,
    VERDICT_RUN,
};

struct line_count {
    struct tally_file *file;
    uint32_t line;
    const struct outline_line *outlined; /* or NULL */
    enum line_verdict verdict;
    uint64_t count;
    bool is_listed; /* false for a line of only brackets in optimised code */
    bool has_mark, has_code;
};

/* Of one copy. */
struct line_counts {
    VECTOR(struct line_count) lines;
    struct map index; /* a file and a line -> its index + 1 */
};

/* `entered` says whether the copy was. `trials` is NULL where the source has no outline. */
void line_counts_find(const struct routine *routine, uint32_t copy, enum line_verdict entered,
                      const struct guard_trials *trials, struct line_counts *counts);
void line_counts_deinit(struct line_counts *counts);

/* NULL if the copy has no code of that line. */
const struct line_count *line_counts_get(const struct line_counts *counts,
                                         const struct tally_file *file, uint32_t line);

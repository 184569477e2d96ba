/* What changed between two recordings, by function. Functions match by name. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/subject.h"

enum {
    OLD,
    NEW
};

struct diff_amount {
    uint64_t count[2]; /* OLD and NEW, in recording_unit() */
    uint64_t value[2]; /* what is compared, in diff.unit */
};

struct diff_row {
    char *name;
    const char *module; /* its file's name */
    struct diff_amount self, total;
    uint64_t calls[2];
};

struct diff {
    bool exact; /* traces, which have no noise */
    bool has_totals, has_calls;
    bool by_weight;   /* values are the samples' weights, so the two rates may differ */
    const char *unit; /* "instructions", "nanoseconds", "samples", ... */
    struct diff_amount whole;
    VECTOR(struct diff_row) rows; /* all functions, the largest change in self first */
};

/* `diff` is to be deinitialised even after an error, and lasts no longer than the subjects. */
MUST_CHECK struct error *diff_compute(const struct subject *old, const struct subject *new,
                                      struct diff *diff);
void diff_deinit(struct diff *diff);

static inline double diff_change(const struct diff_amount *amount)
{
    return (double)(int64_t)(amount->value[NEW] - amount->value[OLD]);
}

/* As a percentage of the old value; infinite if there was none. */
double diff_growth_percent(const struct diff_amount *amount);

/* Whether chance alone could well make this much of a change between two sets of samples. */
bool diff_is_noise(const struct diff_amount *amount);

/* Fails, saying why, unless the two can be compared. Sets `exact`, `by_weight` and `unit`. */
MUST_CHECK struct error *diff_choose_unit(const struct subject *old, const struct subject *new,
                                          struct diff *diff);

/* For each node of `new`, the total of the nodes of `old` that have the same path of names. */
void diff_match_trees(const struct call_tree *old, const struct call_tree *new,
                      u64_vector *old_totals);

/* How much of a name outlasts a rebuild: "parse.constprop.3" matches "parse". */
size_t diff_stable_length(const char *name);

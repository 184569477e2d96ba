/* What changed between two recordings, by function. function_match.h says which is which. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/subject.h"

enum {
    OLD,
    NEW
};

struct diff_amount {
    uint64_t count[2]; /* OLD and NEW, in recording_unit() */
    uint64_t value[2]; /* what is compared, in diff.unit, times diff.old_scale for OLD */
};

struct diff_row {
    function_id functions[2]; /* none on a side where it is not known */
    const char *name, *label; /* for JSON and for text */
    const char *module;       /* its file's name */
    bool needs_module;        /* another row has this label */
    bool is_chosen;           /* by diff_choose() */
    struct diff_amount self, total;
    uint64_t calls[2];
};

struct diff {
    bool exact; /* traces, which have no noise */
    bool has_totals, has_calls;
    bool by_weight;   /* values are the samples' weights, so the two rates may differ */
    const char *unit; /* "instructions", "nanoseconds", "samples", ... */
    /* Samples of a run that did not come to its end: OLD is scaled to the duration of NEW. */
    bool by_rate;
    uint64_t durations[2];
    double old_scale;
    bool by_total; /* diff_sort() was asked for that */
    struct diff_amount whole;
    VECTOR(struct diff_row) rows; /* all functions, the largest change in self first */
};

/* `diff` is to be deinitialised even after an error, and lasts no longer than the subjects. */
MUST_CHECK struct error *diff_compute(const struct subject *old, const struct subject *new,
                                      struct diff *diff);
void diff_deinit(struct diff *diff);

/* Whether a user means this row by a name, on either side. */
bool diff_row_is_called(const struct subject *const subjects[2], const struct diff_row *row,
                        const char *name);

/* Marks the rows of these names, which diff_sort() then puts first. Gives the first name that
 * has no row, or NULL. */
const char *diff_choose(struct diff *diff, const struct subject *const subjects[2],
                        const string_vector *names);
void diff_sort(struct diff *diff, bool by_total);

static inline double diff_change(const struct diff_amount *amount)
{
    return (double)(int64_t)(amount->value[NEW] - amount->value[OLD]);
}

/* As a percentage of the old value; infinite if there was none. */
double diff_growth_percent(const struct diff_amount *amount);

/* Whether chance alone could well make this much of a change between two sets of samples. */
bool diff_is_noise(const struct diff_amount *amount);

/* Fails, saying why, unless the two can be compared. Sets all but the amounts and rows. */
MUST_CHECK struct error *diff_choose_unit(const struct subject *old, const struct subject *new,
                                          struct diff *diff);

/* For each node of `new`, the total of the nodes of `old` that have the same path of functions. */
void diff_match_trees(const struct call_tree *old, const struct call_tree *new,
                      u64_vector *old_totals);

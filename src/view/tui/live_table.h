/*
 * The sums behind `top`. It takes the samples out of a growing recording at each update, and keeps
 * its rows by name, so memory stays flat however long it runs.
 */
#pragma once

#include "analysis/breakdown.h"

/* "Recent" is this many updates. */
enum {
    LIVE_HISTORY = 5
};

enum live_key {
    LIVE_FUNCTIONS,
    LIVE_MODULES,
    LIVE_THREADS,
    LIVE_KEY_COUNT
};

struct live_sums {
    uint64_t self, total;
    uint64_t by_state[STATE_COUNT]; /* of `self` */
};

struct live_row {
    char *name, *detail; /* a function and its module, or a thread and its id */
    struct live_sums updates[LIVE_HISTORY];
    struct live_sums recent, ever;
};

struct live_rows {
    VECTOR(struct live_row) rows;
    struct map places; /* a hash of name and detail -> row + 1 */
};

/* All zeroes is an empty table. */
struct live_table {
    struct live_rows by_key[LIVE_KEY_COUNT];
    struct live_row all;
    uint64_t updates;
    uint64_t durations[LIVE_HISTORY]; /* of the recent updates, in ns */
    uint64_t recent_duration, whole_duration;
};

void live_table_deinit(struct live_table *table);

/* Adds the samples of a named recording, gathered over `duration`, and removes them from it. */
MUST_CHECK struct error *live_table_update(struct live_table *table, struct recording *recording,
                                           uint64_t duration);

/* The breakdowns of a recording's events, side by side. */
#pragma once

#include "analysis/breakdown.h"

struct event_column {
    uint16_t event;
    const char *unit; /* recording_unit() for this event */
    struct breakdown breakdown;
    struct map rows; /* id -> its row */
};

typedef VECTOR(struct event_column) event_columns;

/* A column for each event that has samples, or none if only one has. */
MUST_CHECK struct error *event_columns_compute(struct recording *recording,
                                               const struct filter *filter, enum breakdown_key key,
                                               event_columns *columns);
void event_columns_deinit(event_columns *columns);

/* A row of zeroes where the event has none. */
const struct breakdown_row *event_column_row(const struct event_column *column, uint32_t id);

/* Appends an empty row for each that only other events have. */
void event_columns_complete(const event_columns *columns, struct breakdown *breakdown);

/* By the largest share that a row has of any event, so that the top of each is in sight. */
void event_columns_sort(const event_columns *columns, bool by_total, struct breakdown *breakdown);

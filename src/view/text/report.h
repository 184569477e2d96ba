/* The table of `report`. */
#pragma once

#include "analysis/event_columns.h"
#include "analysis/subject.h"
#include "view/text/output.h"

struct report {
    struct breakdown breakdown; /* its rows are those that are shown, in order */
    event_columns events;       /* empty unless several are shown side by side */
    struct breakdown folded;    /* empty unless --fold-std would tell another story */
};

void report_deinit(struct report *report);

/* The first `limit` rows, with the heading, as text or JSON. */
void report_print(const struct output *output, const struct subject *subject,
                  const struct report *report, size_t limit);

/* Only the table, as text. */
void report_print_table(const struct output *output, struct recording *recording,
                        const struct breakdown *breakdown, const event_columns *events,
                        size_t limit);

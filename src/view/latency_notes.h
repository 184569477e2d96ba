/* The sentences about latency that the text view, the terminal and the page share. The caller frees
 * each. */
#pragma once

#include "analysis/latency/explanation.h"

#define LATENCY_DISCLAIMER \
    "Times leave out footfall's own pauses. What is left ran at traced speed."

/* "5,000 calls in 12 ms: median 1.2 us, ..." */
char *latency_notes_summary(const struct function_latency *function);
/* Calls that are not in those figures, or did not return. Empty if there are none. */
char *latency_notes_exceptions(const struct function_latency *function);
/* "1 us to 2 us" */
char *latency_notes_bar(const struct latency_bar *bar);
/* Which calls were compared. */
char *latency_notes_comparison(const struct explanation *explanation);
char *latency_notes_cause(struct recording *recording, const struct latency_cause *cause);

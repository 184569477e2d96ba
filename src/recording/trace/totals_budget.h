/*
 * Decides when a thread's totals are kept. They cost little and save much while a thread repeats
 * itself, and the opposite while it keeps reaching new stacks, as a compiler does. So each route
 * that is encoded earns one unit of credit, the counter's work spends it, and a thread that runs
 * out goes without totals for a while. A short trace earns none, since it is quick to replay.
 */
#pragma once

#include "recording/trace/totals_counter.h"

/* All zeroes is a thread without credit. */
struct totals_budget {
    struct totals_counter *counter; /* while totals are kept */
    int64_t credit;
    uint8_t failures;        /* in a row; each doubles the credit that it takes to begin */
    struct totals_head head; /* of the chunks that the counter has seen whole */
    uint64_t start_time;     /* of the first of those */
};

void totals_budget_deinit(struct totals_budget *budget);

void totals_budget_open_chunk(struct totals_budget *budget, const struct route_table *table,
                              const struct context *context, uint64_t origin);
/* Gives up the counter, with all that it holds, if it has spent the credit. */
void totals_budget_check(struct totals_budget *budget);
/* True if the totals are due. */
bool totals_budget_close_chunk(struct totals_budget *budget, const struct trace_head *head,
                               size_t routes, uint64_t origin);
/* Between two chunks. False if there are none. */
bool totals_budget_pack(struct totals_budget *budget, struct chunk_packer *packer,
                        struct buffer *packed);

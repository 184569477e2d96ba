#include "recording/trace/totals_budget.h"

#include "base/clock.h"

#define SHORT_TRACE (2 * NS_PER_SECOND)

enum {
    LEAST_CREDIT = 4 << 20,
    MOST_DOUBLINGS = 4,
    MOST_CREDIT = LEAST_CREDIT << MOST_DOUBLINGS,
    PENALTY = 3,      /* times the credit that was lost, which is earned before any other */
    MOST_CHUNKS = 64, /* for one chunk of totals, so that no count outgrows 32 bits */
};

void totals_budget_deinit(struct totals_budget *budget)
{
    totals_counter_destroy(TAKE(budget->counter));
    budget->head = (struct totals_head){0};
}

static int64_t credit_to_begin(const struct totals_budget *budget)
{
    return (int64_t)LEAST_CREDIT << budget->failures;
}

void totals_budget_open_chunk(struct totals_budget *budget, const struct route_table *table,
                              const struct context *context, uint64_t origin)
{
    if (!budget->counter && budget->credit >= credit_to_begin(budget))
        budget->counter = totals_counter_create(table, origin);
    if (budget->counter)
        totals_counter_begin_chunk(budget->counter, context);
}

void totals_budget_check(struct totals_budget *budget)
{
    if (!budget->counter)
        return;
    budget->credit -= (int64_t)budget->counter->cost;
    budget->counter->cost = 0;
    if (budget->credit >= 0)
        return;
    totals_budget_deinit(budget);
    budget->credit = -PENALTY * credit_to_begin(budget);
    budget->failures = MIN(budget->failures + 1, MOST_DOUBLINGS);
}

bool totals_budget_close_chunk(struct totals_budget *budget, const struct trace_head *head,
                               size_t routes, uint64_t origin)
{
    if (head->end_time >= origin + SHORT_TRACE && budget->credit < MOST_CREDIT)
        budget->credit += (int64_t)routes;
    if (!budget->counter)
        return false;
    if (!budget->head.chunk_count++)
        budget->start_time = head->start_time;
    budget->head.thread = head->thread;
    budget->head.instructions += head->instructions;
    budget->head.origin = origin;
    return budget->head.chunk_count == MOST_CHUNKS ||
           head->end_time - budget->start_time >= NS_PER_SECOND;
}

bool totals_budget_pack(struct totals_budget *budget, struct chunk_packer *packer,
                        struct buffer *packed)
{
    if (!budget->head.chunk_count)
        return false;
    totals_counter_pack(budget->counter, &budget->head, packer, packed);
    budget->head = (struct totals_head){0};
    if (budget->credit >= MOST_CREDIT)
        budget->failures = 0;
    return true;
}

#include "recording/trace/stored.h"

#include "base/cursor.h"
#include "base/memory.h"
#include <sys/mman.h>

enum {
    HUGE_PAGE_SIZE = 2 << 20
};

void trace_head_write(const struct trace_head *head, struct buffer *bytes)
{
    const uint64_t numbers[] = {
        STORED_ENCODING,         head->thread,
        head->first_instruction, head->instructions,
        head->first_branch,      head->branches,
        head->start_time,        head->end_time - head->start_time,
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_append_uleb(bytes, numbers[i]);
}

bool trace_head_read(const struct chunk *chunk, struct trace_head *head)
{
    struct cursor cursor = cursor_over(chunk->head, chunk->head_size);
    uint64_t encoding = cursor_uleb(&cursor);
    uint64_t thread = cursor_uleb(&cursor);
    head->thread = (thread_id)thread;
    head->first_instruction = cursor_uleb(&cursor);
    head->instructions = cursor_uleb(&cursor);
    head->first_branch = cursor_uleb(&cursor);
    head->branches = cursor_uleb(&cursor);
    head->start_time = cursor_uleb(&cursor);
    head->end_time = head->start_time + cursor_uleb(&cursor);
    return !cursor.failed && encoding == STORED_ENCODING && thread == head->thread;
}

struct route_facts route_facts_of(const struct trace_route *route, const struct trace_leg *legs,
                                  const uint8_t *kinds)
{
    struct route_facts facts = {.successor = route->next ? SUCCESSOR_FORK : SUCCESSOR_LINK};
    uint32_t open[TRACE_ROUTE_LEG_LIMIT];
    uint32_t open_count = 0;
    for (uint32_t i = 0; i < route->leg_count; i++) {
        struct trace_leg leg = trace_route_leg(legs, route, i);
        facts.site = site_of(leg.block, false);
        if (leg.taken && kinds[leg.block] == INSTRUCTION_CALL) {
            open[open_count++] = site_of(leg.block, true);
        } else if (leg.taken && kinds[leg.block] == INSTRUCTION_RETURN) {
            if (open_count) {
                facts.site = open[--open_count];
                continue;
            }
            facts.pops++;
            if (i + 1 == route->leg_count && !route->next)
                facts.successor = SUCCESSOR_RETURN;
        }
    }
    facts.pushes = (uint8_t)MIN(open_count, PREDICTOR_PUSHES);
    memcpy(facts.pushed, open + open_count - facts.pushes, facts.pushes * sizeof(open[0]));
    return facts;
}

void large_table_advise(void *table, size_t size)
{
    size_t page = (size_t)getpagesize(), skipped = -(uintptr_t)table & (page - 1);
    if (size >= 2 * HUGE_PAGE_SIZE)
        madvise((uint8_t *)table + skipped, (size - skipped) & ~(page - 1), MADV_HUGEPAGE);
}

void *large_table_allocate(size_t count, size_t size)
{
    void *table = memory_allocate(count, size);
    large_table_advise(table, count * size);
    return table;
}

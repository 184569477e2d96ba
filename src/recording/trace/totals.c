#include "recording/trace/totals.h"

enum {
    TOTALS_ENCODING = 1
};

void totals_head_write(const struct totals_head *head, struct buffer *bytes)
{
    const uint64_t numbers[] = {TOTALS_ENCODING, head->thread, head->chunk_count,
                                head->instructions, head->origin};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_append_uleb(bytes, numbers[i]);
}

bool totals_head_read(const struct chunk *chunk, struct totals_head *head)
{
    struct cursor cursor = cursor_over(chunk->head, chunk->head_size);
    uint64_t encoding = cursor_uleb(&cursor);
    uint64_t thread = cursor_uleb(&cursor);
    head->thread = (thread_id)thread;
    head->chunk_count = cursor_uleb(&cursor);
    head->instructions = cursor_uleb(&cursor);
    head->origin = cursor_uleb(&cursor);
    return !cursor.failed && encoding == TOTALS_ENCODING && thread == head->thread;
}

static bool is_sound(const struct trace_tables *tables, enum totals_code code, uint64_t value)
{
    switch (code) {
    case TOTAL_ROUTE:
        return value < tables->routes.count && tables->routes.items[value].leg_count;
    case TOTAL_BLOCK:
    case TOTAL_TAKEN_BLOCK:
    case TOTAL_STOP:
    case TOTAL_LAST_STOP:
        return value < tables->blocks.count;
    case TOTALS_PUSH:
        return value < tables->blocks.count * 2;
    case TOTALS_POP:
        return value <= UINT32_MAX;
    case TOTALS_TIME:
    case TOTALS_ROOT:
        return true;
    }
    return false;
}

bool totals_reader_next(struct totals_reader *reader, struct totals_record *record)
{
    struct cursor *body = &reader->body;
    if (!cursor_remaining(body))
        return false;
    *record = (struct totals_record){cursor_u8(body)};
    record->value = cursor_uleb(body);
    uint64_t from = 0;
    if (record->code <= TOTAL_LAST_STOP) {
        from = cursor_uleb(body);
        record->from = (uint32_t)from;
        record->count = cursor_uleb(body);
    }
    if (from >= TOTAL_FROM_BLOCK + reader->tables->blocks.count ||
        !is_sound(reader->tables, record->code, record->value))
        cursor_fail(body);
    return !body->failed;
}

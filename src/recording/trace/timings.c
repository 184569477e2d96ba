#include "recording/trace/timings.h"

enum {
    TIMINGS_ENCODING = 1
};

static void put_signed(struct buffer *body, int64_t number)
{
    buffer_append_uleb(body, (uint64_t)number << 1 ^ (uint64_t)(number >> 63));
}

static uint64_t read_signed(struct cursor *body)
{
    uint64_t number = cursor_uleb(body);
    return number >> 1 ^ -(number & 1);
}

void timings_put(struct timings_writer *writer, const struct timing *timing)
{
    struct buffer *body = &writer->body;
    buffer_append_byte(body, (uint8_t)(timing->flags << 1 | timing->kind));
    buffer_append_uleb(body, timing->subject);
    put_signed(body, (int64_t)(timing->instruction - writer->instruction));
    put_signed(body, (int64_t)(timing->time - writer->time));
    put_signed(body, (int64_t)(timing->lag - writer->lag));
    buffer_append_uleb(body, timing->duration);
    writer->lag = timing->lag;
    writer->instruction = timing->instruction;
    writer->time = timing->time;
    if (timing->kind == TIMING_SYSTEM_CALL) {
        put_signed(body, timing->result);
        return;
    }
    writer->call_count++;
    buffer_append_uleb(body, timing->span);
    buffer_append_uleb(body, timing->paused);
    buffer_append_uleb(body, timing->in_system_calls);
    buffer_append_uleb(body, timing->suspended);
    buffer_append_uleb(body, cursor_remaining(&timing->details));
    buffer_append(body, timing->details.next, cursor_remaining(&timing->details));
}

bool timings_next(struct cursor *body, struct timing *timing)
{
    if (!cursor_remaining(body))
        return false;
    uint8_t first = cursor_u8(body);
    *timing = (struct timing){first & 1, first >> 1, .instruction = timing->instruction,
                              .time = timing->time, .lag = timing->lag};
    timing->subject = (uint32_t)cursor_uleb(body);
    timing->instruction += read_signed(body);
    timing->time += read_signed(body);
    timing->lag += read_signed(body);
    timing->duration = cursor_uleb(body);
    if (timing->kind == TIMING_SYSTEM_CALL) {
        timing->result = (int64_t)read_signed(body);
        return !body->failed;
    }
    timing->span = cursor_uleb(body);
    timing->paused = cursor_uleb(body);
    timing->in_system_calls = cursor_uleb(body);
    timing->suspended = cursor_uleb(body);
    timing->details = cursor_split(body, cursor_uleb(body));
    if (timing->span > timing->instruction)
        cursor_fail(body);
    return !body->failed;
}

bool timings_pack(struct timings_writer *writer, thread_id thread, struct chunk_packer *packer,
                  struct buffer *packed)
{
    if (!writer->body.size)
        return false;
    AUTO(buffer_deinit) struct buffer head = {0};
    buffer_append_uleb(&head, TIMINGS_ENCODING);
    buffer_append_uleb(&head, thread);
    buffer_append_uleb(&head, writer->call_count);
    chunk_pack(packer, CHUNK_TIMINGS, head.bytes, head.size, writer->body.bytes, writer->body.size,
               packed);
    buffer_deinit(&writer->body);
    *writer = (struct timings_writer){0};
    return true;
}

bool timings_head_read(const struct chunk *chunk, struct timings_head *head)
{
    struct cursor bytes = cursor_over(chunk->head, chunk->head_size);
    uint64_t encoding = cursor_uleb(&bytes), thread = cursor_uleb(&bytes);
    *head = (struct timings_head){(thread_id)thread, cursor_uleb(&bytes)};
    return !bytes.failed && encoding == TIMINGS_ENCODING && thread <= UINT32_MAX;
}

void call_details_put_text(struct buffer *texts, uint32_t argument, enum text_ending ending,
                           const char *text, size_t length)
{
    buffer_append_byte(texts, (uint8_t)argument);
    buffer_append_byte(texts, (uint8_t)ending);
    buffer_append_byte(texts, (uint8_t)length);
    buffer_append(texts, text, length);
}

bool call_details_read(struct cursor bytes, struct call_details *details)
{
    *details = (struct call_details){.value_count = cursor_u8(&bytes)};
    if (details->value_count > COUNT_OF(details->values))
        return false;
    for (size_t i = 0; i < details->value_count; i++)
        details->values[i] = cursor_uleb(&bytes);
    for (unsigned count = cursor_u8(&bytes); count; count--) {
        uint8_t argument = cursor_u8(&bytes), ending = cursor_u8(&bytes);
        uint8_t length = cursor_u8(&bytes);
        if (argument >= TIMED_ARGUMENT_LIMIT)
            return false;
        details->texts[argument] = (struct call_text){cursor_bytes(&bytes, length), length, ending};
    }
    details->gaps = bytes;
    return !bytes.failed;
}

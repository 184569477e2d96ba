#include "recording/trace/timings.h"

#include <string.h>

enum {
    TIMINGS_ENCODING = 1,
    MOST_FIELDS = 11,
    LONGEST_NUMBER = 10, /* bytes */
};

/* These write where room has been made, and give the end. */
static inline uint8_t *put_number(uint8_t *next, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *next++ = (uint8_t)(number | 0x80);
    *next = (uint8_t)number;
    return next + 1;
}

static inline uint8_t *put_signed(uint8_t *next, uint64_t number)
{
    return put_number(next, number << 1 ^ -(number >> 63));
}

static uint64_t read_signed(struct cursor *body)
{
    uint64_t number = cursor_uleb(body);
    return number >> 1 ^ -(number & 1);
}

void timings_put(struct timings_writer *writer, const struct timing *timing)
{
    size_t details = cursor_remaining(&timing->details);
    uint8_t *next = buffer_room(&writer->body, (size_t)MOST_FIELDS * LONGEST_NUMBER + details);
    *next++ = (uint8_t)(timing->flags << 1 | timing->kind);
    next = put_number(next, timing->subject);
    next = put_signed(next, timing->instruction - writer->instruction);
    next = put_signed(next, timing->time - writer->time);
    next = put_signed(next, timing->lag - writer->lag);
    next = put_number(next, timing->duration);
    if (timing->kind == TIMING_SYSTEM_CALL) {
        next = put_signed(next, (uint64_t)timing->result);
    } else {
        next = put_number(next, timing->span);
        next = put_number(next, timing->paused);
        next = put_number(next, timing->in_system_calls);
        next = put_number(next, timing->suspended);
        next = mempcpy(put_number(next, details), timing->details.next, details);
        writer->call_count++;
    }
    writer->body.size = (size_t)(next - writer->body.bytes);
    writer->instruction = timing->instruction;
    writer->time = timing->time;
    writer->lag = timing->lag;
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

void call_details_put_values(struct buffer *details, const uint64_t *values, size_t count,
                             unsigned text_count)
{
    uint8_t *next = buffer_room(details, count * LONGEST_NUMBER + 2);
    *next++ = (uint8_t)count;
    for (size_t i = 0; i < count; i++)
        next = put_number(next, values[i]);
    *next++ = (uint8_t)text_count;
    details->size = (size_t)(next - details->bytes);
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

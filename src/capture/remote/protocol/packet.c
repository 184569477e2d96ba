#include "capture/remote/protocol/packet.h"

#include "base/memory.h"
#include <string.h>

enum {
    ESCAPE = '}',
    ESCAPE_MASK = 0x20,
    REPEAT = '*',
    REPEAT_BIAS = 29,
    TRAILER_SIZE = 3
};

static int hex_digit(char character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    int letter = character | 0x20;
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

bool hex_parse_number(const char **text, uint64_t *number)
{
    const char *start = *text;
    for (*number = 0; hex_digit(**text) >= 0; ++*text) {
        if (*number >> 60)
            return false;
        *number = *number << 4 | (uint64_t)hex_digit(**text);
    }
    return *text != start;
}

size_t hex_parse_bytes(const char *text, uint8_t *bytes, size_t limit)
{
    size_t count = 0;
    for (; count < limit && hex_digit(text[0]) >= 0 && hex_digit(text[1]) >= 0; text += 2)
        bytes[count++] =
            (uint8_t)((unsigned)hex_digit(text[0]) << 4 | (unsigned)hex_digit(text[1]));
    return count;
}

char *hex_parse_string(const char *text)
{
    size_t limit = strlen(text) / 2;
    char *string = memory_allocate(limit + 1, 1);
    hex_parse_bytes(text, (uint8_t *)string, limit);
    return string;
}

static uint8_t checksum_of(const uint8_t *bytes, size_t size)
{
    uint8_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += bytes[i];
    return sum;
}

static bool expand_repeats(struct cursor body, struct buffer *payload)
{
    payload->size = 0;
    while (cursor_remaining(&body) && payload->size <= PACKET_SIZE_LIMIT) {
        uint8_t byte = cursor_u8(&body);
        if (byte != REPEAT) {
            buffer_append_byte(payload, byte);
            continue;
        }
        int count = cursor_u8(&body) - REPEAT_BIAS;
        if (!payload->size || count < 0)
            return false;
        while (count--)
            buffer_append_byte(payload, payload->bytes[payload->size - 1]);
    }
    return payload->size <= PACKET_SIZE_LIMIT;
}

static bool remove_escapes(struct buffer *payload)
{
    size_t kept = 0;
    for (size_t i = 0; i < payload->size; i++) {
        bool escaped = payload->bytes[i] == ESCAPE;
        if (escaped && ++i == payload->size)
            return false;
        payload->bytes[kept++] = payload->bytes[i] ^ (escaped ? ESCAPE_MASK : 0);
    }
    payload->size = kept;
    return true;
}

static enum packet_kind parse_framed(struct cursor *input, struct buffer *payload)
{
    bool is_notification = *input->next == '%';
    const uint8_t *body = input->next + 1;
    size_t available = cursor_remaining(input) - 1;
    const uint8_t *end = memchr(body, '#', available);
    size_t size = end ? (size_t)(end - body) : available;

    /* No payload holds a `$`, so what came before one is the stump of a packet. */
    const uint8_t *restart = memchr(body, '$', size);
    if (restart) {
        input->next = restart;
        return PACKET_NOISE;
    }
    if (size > PACKET_SIZE_LIMIT) {
        input->next = input->end;
        return PACKET_MALFORMED;
    }
    if (available < size + TRAILER_SIZE)
        return PACKET_INCOMPLETE;
    cursor_bytes(input, 1 + size + TRAILER_SIZE);
    if (is_notification)
        return PACKET_NOISE;

    uint8_t checksum = 0;
    if (!hex_parse_bytes((const char *)body + size + 1, &checksum, 1) ||
        checksum != checksum_of(body, size))
        return PACKET_DAMAGED;
    bool readable = expand_repeats(cursor_over(body, size), payload) && remove_escapes(payload);
    return readable ? PACKET_DATA : PACKET_MALFORMED;
}

enum packet_kind packet_parse(struct cursor *input, struct buffer *payload)
{
    if (!cursor_remaining(input))
        return PACKET_INCOMPLETE;
    if (*input->next == '$' || *input->next == '%')
        return parse_framed(input, payload);
    uint8_t byte = cursor_u8(input);
    if (byte == '+')
        return PACKET_ACCEPTED;
    return byte == '-' ? PACKET_REFUSED : PACKET_NOISE;
}

void packet_append(struct buffer *output, const char *payload)
{
    buffer_append_byte(output, '$');
    size_t start = output->size;
    for (; *payload; payload++) {
        bool escaped = strchr("$#}*", *payload);
        if (escaped)
            buffer_append_byte(output, ESCAPE);
        buffer_append_byte(output, (uint8_t)(*payload ^ (escaped ? ESCAPE_MASK : 0)));
    }
    buffer_printf(output, "#%02x", checksum_of(output->bytes + start, output->size - start));
}

void hex_append_string(struct buffer *output, const char *text)
{
    for (; *text; text++)
        buffer_printf(output, "%02x", (uint8_t)*text);
}

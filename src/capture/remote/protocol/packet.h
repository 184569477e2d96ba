/*
 * The framing of GDB's remote protocol, with no input or output: `$PAYLOAD#CHECKSUM`, in which `}`
 * escapes a byte and `*` repeats one, and between packets `+` and `-` to accept or refuse the last.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* Both as sent and once expanded. Stubs offer packets of up to 128 KB. */
enum {
    PACKET_SIZE_LIMIT = 1 << 20
};

enum packet_kind {
    PACKET_INCOMPLETE, /* nothing was consumed */
    PACKET_DATA,
    PACKET_ACCEPTED,
    PACKET_REFUSED,
    PACKET_DAMAGED,   /* its checksum is wrong, so it is worth asking for again */
    PACKET_MALFORMED, /* it arrived as it was sent, and cannot be read */
    PACKET_NOISE,     /* a byte between packets, or a notification */
};

/* Consumes the next item. For PACKET_DATA it replaces the contents of `payload`. */
enum packet_kind packet_parse(struct cursor *input, struct buffer *payload);

void packet_append(struct buffer *output, const char *payload);

/* Steps over a number in hexadecimal. False if there is none, or it needs more than 64 bits. */
bool hex_parse_number(const char **text, uint64_t *number);
/* Decodes pairs of digits, up to `limit` bytes or the first bad pair, and gives how many. */
size_t hex_parse_bytes(const char *text, uint8_t *bytes, size_t limit);
void hex_append_string(struct buffer *output, const char *text);
/* All the pairs that `text` begins with, as a string that the caller frees. */
char *hex_parse_string(const char *text);

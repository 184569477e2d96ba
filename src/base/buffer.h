/* Growable bytes, for building text and binary output. All zeroes is an empty buffer. */
#pragma once

#include "base/common.h"

struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
};

void buffer_deinit(struct buffer *buffer);

/* Makes room for `size` more bytes and gives their address. The caller adds to `size`. */
__attribute__((returns_nonnull)) uint8_t *buffer_room(struct buffer *buffer, size_t size);

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_string(struct buffer *buffer, const char *string);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* The low `size` bytes of a number, little-endian. */
void buffer_append_number(struct buffer *buffer, uint64_t number, size_t size);
void buffer_append_uleb(struct buffer *buffer, uint64_t number);

static inline void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    if (UNLIKELY(buffer->size == buffer->capacity))
        buffer_room(buffer, 1);
    buffer->bytes[buffer->size++] = byte;
}

/* The contents as a C string, until the buffer next changes. */
char *buffer_string(struct buffer *buffer);
/* The same, but the caller owns the string and the buffer is left empty. */
char *buffer_take_string(struct buffer *buffer);

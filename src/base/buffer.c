#include "base/buffer.h"

#include "base/memory.h"
#include "base/vector.h"
#include <stdio.h>
#include <string.h>

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

uint8_t *buffer_room(struct buffer *buffer, size_t size)
{
    if (size > SIZE_MAX - buffer->size)
        memory_exhausted();
    if (!buffer->bytes || size > buffer->capacity - buffer->size)
        buffer->bytes = vector_grow(buffer->bytes, &buffer->capacity, buffer->size + size, 1);
    return buffer->bytes + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_room(buffer, size), bytes, size);
    buffer->size += size;
}

void buffer_append_string(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)buffer_room(buffer, room), room, format, arguments);
        va_end(arguments);
        if (length < 0)
            memory_exhausted();
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

void buffer_append_number(struct buffer *buffer, uint64_t number, size_t size)
{
    for (; size; size--, number >>= 8)
        buffer_append_byte(buffer, (uint8_t)number);
}

void buffer_append_uleb(struct buffer *buffer, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buffer_append_byte(buffer, (uint8_t)(number | 0x80));
    buffer_append_byte(buffer, (uint8_t)number);
}

char *buffer_string(struct buffer *buffer)
{
    *buffer_room(buffer, 1) = '\0';
    return (char *)buffer->bytes;
}

char *buffer_take_string(struct buffer *buffer)
{
    char *string = buffer_string(buffer);
    *buffer = (struct buffer){0};
    return string;
}

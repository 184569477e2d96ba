#include "base/cursor.h"

#include <string.h>

int64_t cursor_sleb(struct cursor *cursor)
{
    const uint8_t *first = cursor->next;
    uint64_t number = cursor_uleb(cursor);
    size_t bits = 7 * (size_t)(cursor->next - first);
    if (!cursor->failed && bits < 64 && (cursor->next[-1] & 0x40))
        number |= UINT64_MAX << bits;
    return (int64_t)number;
}

const char *cursor_string(struct cursor *cursor)
{
    size_t remaining = cursor_remaining(cursor);
    size_t length = remaining ? strnlen((const char *)cursor->next, remaining) : 0;
    const uint8_t *string = cursor_bytes(cursor, length + 1);
    return string ? (const char *)string : "";
}

struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    struct cursor part = cursor_over(bytes, bytes ? size : 0);
    part.big_endian = cursor->big_endian;
    part.failed = cursor->failed;
    return part;
}

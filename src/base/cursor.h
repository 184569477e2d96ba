/*
 * The one way to read bytes that come from outside. A read past the end gives zeroes and sets
 * `failed`, which stays set, so a parser checks once after a group of reads.
 */
#pragma once

#include "base/common.h"

struct cursor {
    const uint8_t *next, *end;
    bool big_endian;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    const uint8_t *first = bytes;
    return (struct cursor){.next = first, .end = size ? first + size : first};
}

static inline size_t cursor_remaining(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->next);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->next = cursor->end;
}

/* Steps over `size` bytes and gives their address, or NULL if there are fewer. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (UNLIKELY(size > cursor_remaining(cursor))) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *bytes = cursor->next;
    if (size)
        cursor->next += size;
    return bytes;
}

/* An unsigned number of 1 to 8 bytes in the cursor's byte order. */
static inline uint64_t cursor_number(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    uint64_t number = 0;
    if (!bytes || !size || size > sizeof(number))
        return 0;
    __builtin_memcpy(&number, bytes, size); /* footfall itself runs little-endian */
    return cursor->big_endian ? __builtin_bswap64(number) >> (64 - 8 * size) : number;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_number(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_number(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_number(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_number(cursor, 8);
}

/* Unsigned LEB128, which is also the varint of protocol buffers. */
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && cursor->next < cursor->end; shift += 7) {
        uint8_t byte = *cursor->next++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (LIKELY(byte < 0x80))
            return number;
    }
    cursor_fail(cursor);
    return 0;
}

int64_t cursor_sleb(struct cursor *cursor);

/* A NUL-terminated string in place; "" on failure. */
const char *cursor_string(struct cursor *cursor);

/* A cursor over the next `size` bytes, which this one steps over. Both fail if there are fewer. */
struct cursor cursor_split(struct cursor *cursor, uint64_t size);

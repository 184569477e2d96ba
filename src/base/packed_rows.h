/*
 * Turns a structure of vectors into bytes that compress well, and back. A row must be made of
 * 32-bit and 64-bit numbers, without padding. Readers accept more or fewer tables, and longer or
 * shorter rows, than they know: what is missing is zero. docs/format.md has the encoding.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct packed_table {
    size_t offset, row_size;
};

#define PACKED_TABLE(type, member) \
    { \
        offsetof(type, member), sizeof(*((type *)0)->member.items) \
    }

/* Adds a string to those that rows refer to, and gives its offset. */
uint32_t packed_add_name(struct buffer *names, const char *name);

static inline const char *packed_name(const struct buffer *names, uint32_t offset)
{
    return (const char *)names->bytes + offset;
}

void packed_write(const struct buffer *names, const void *owner, const struct packed_table *tables,
                  size_t table_count, struct buffer *bytes);

/* False if the bytes are damaged. The vectors must be empty. The caller checks references. */
bool packed_read(const void *bytes, size_t size, struct buffer *names, void *owner,
                 const struct packed_table *tables, size_t table_count);

void packed_tables_deinit(void *owner, const struct packed_table *tables, size_t table_count);

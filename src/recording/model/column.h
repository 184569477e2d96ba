/* How a table and its columns are described. */
#pragma once

#include "recording/model/tables.h"

struct column {
    uint16_t offset;
    uint8_t size;      /* 1, 2, 4 or 8 bytes, unsigned; or sizeof(struct blob) for a blob */
    uint8_t refers_to; /* enum table. A reference to its own table points at an earlier row. */
    bool delta;        /* stored as the difference from the row before */
    uint32_t limit;    /* values are below this, if it is not 0 */
};

/* COLUMN(struct stack, caller, .refers_to = TABLE_STACKS) */
#define COLUMN(type, member, ...) \
    { \
        .offset = offsetof(type, member), .size = sizeof(((type *)0)->member), __VA_ARGS__ \
    }

struct table_schema {
    uint8_t table; /* enum table */
    const char *name;
    size_t vector_offset; /* in struct recording */
    size_t row_size;
    const struct column *columns;
    size_t column_count;
    bool blank_first_row; /* row 0 means "none", exists from the start and is not stored */
};

#define TABLE_SCHEMA(id, member, column_array, blank) \
    { \
        id, #member, offsetof(struct recording, member), \
            sizeof(*((struct recording *)0)->member.items), column_array, COUNT_OF(column_array), \
            blank \
    }

/*
 * Describes each table's columns once. The writer, the reader and the reader's checks of every
 * reference all work from these descriptions. A later version may add columns at the end of a table
 * and may add tables: readers skip what they do not know, and what is absent reads as 0.
 */
#pragma once

#include "recording/model/recording.h"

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

/* NULL if this version has no such table. */
const struct table_schema *schema_of(unsigned table);

/* The tables from TABLE_FIRST_TRACE on, likewise. */
const struct table_schema *trace_schema_of(unsigned table);

/* A table's rows in memory, whatever their type. */
struct table_rows {
    uint8_t *bytes;
    size_t count;
};

struct table_rows schema_rows(const struct recording *recording, const struct table_schema *schema);
/* New rows are zeroed, and the blobs of rows that go are freed. */
void schema_resize(struct recording *recording, const struct table_schema *schema, size_t count);

static inline bool column_is_blob(const struct column *column)
{
    return column->size == sizeof(struct blob);
}

static inline struct blob *column_blob(const struct column *column, void *row)
{
    return (struct blob *)((uint8_t *)row + column->offset);
}

uint64_t column_get(const struct column *column, const void *row);
void column_set(const struct column *column, void *row, uint64_t value);

/* Finds or adds a row of a table without blobs, comparing all columns, and gives its id. */
uint32_t schema_intern(struct recording *recording, enum table table, const void *row);

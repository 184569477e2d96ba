/*
 * Describes each table's columns once. The writer, the reader and the reader's checks of every
 * reference all work from these descriptions. A later version may add columns at the end of a table
 * and may add tables: readers skip what they do not know, and what is absent reads as 0.
 */
#pragma once

#include "recording/model/column.h"

/* NULL if this version has no such table. */
const struct table_schema *schema_of(unsigned table);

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

#include "recording/file/table_codec.h"

#include "base/memory.h"

/* How a column's values are stored. Each column says, so a reader can step over one that is new. */
enum encoding {
    ENCODING_PLAIN = 0,
    ENCODING_DELTA = 1,
    ENCODING_BLOB = 2
};

enum {
    BLOB_OVERHEAD = 32 /* about what malloc adds to each */
};

static void append_difference(struct buffer *body, uint64_t value, uint64_t *previous)
{
    uint64_t difference = value - *previous;
    buffer_append_uleb(body, difference << 1 ^ (0 - (difference >> 63)));
    *previous = value;
}

static uint64_t read_difference(struct cursor *cursor, uint64_t *previous)
{
    uint64_t zigzag = cursor_uleb(cursor);
    return *previous += zigzag >> 1 ^ (0 - (zigzag & 1));
}

static void encode_value(const struct column *column, void *row, uint64_t *previous,
                         struct buffer *section)
{
    if (column_is_blob(column)) {
        const struct blob *blob = column_blob(column, row);
        buffer_append_uleb(section, blob->size);
        buffer_append(section, blob->bytes, blob->size);
    } else if (column->delta) {
        append_difference(section, column_get(column, row), previous);
    } else {
        buffer_append_uleb(section, column_get(column, row));
    }
}

void table_encode(const struct recording *recording, const struct table_schema *schema,
                  const uint32_t *ids, size_t count, struct buffer *body)
{
    AUTO(buffer_deinit) struct buffer section = {0};
    buffer_append_uleb(&section, count);
    buffer_append_uleb(&section, schema->column_count);
    uint64_t previous = 0;
    for (size_t i = 0; i < count; i++)
        append_difference(&section, ids[i], &previous);

    uint8_t *rows = schema_rows(recording, schema).bytes;
    uint64_t retired = recording->tables[schema->table].retired;
    for (size_t c = 0; c < schema->column_count; c++) {
        const struct column *column = &schema->columns[c];
        enum encoding numbers = column->delta ? ENCODING_DELTA : ENCODING_PLAIN;
        buffer_append_uleb(&section, column_is_blob(column) ? ENCODING_BLOB : numbers);
        previous = 0;
        for (size_t i = 0; i < count; i++)
            encode_value(column, rows + (ids[i] - retired) * schema->row_size, &previous, &section);
    }
    buffer_append_uleb(body, schema->table);
    buffer_append_uleb(body, section.size);
    buffer_append(body, section.bytes, section.size);
}

struct error *table_spend(uint64_t *budget, uint64_t cost)
{
    if (cost > *budget)
        return error_create("its tables expand to far more than a recording of this size holds");
    *budget -= cost;
    return NULL;
}

struct section_reader {
    const struct table_schema *schema;
    struct cursor cursor;
    u32_vector ids;
    uint8_t *rows;
};

/* Reads the ids, and adds the rows that are new. Those come in order, with no gap. */
static struct error *decode_ids(struct recording *recording, struct section_reader *reader,
                                uint64_t count, uint64_t *budget)
{
    const struct table_schema *schema = reader->schema;
    uint64_t cost = count * (schema->row_size + BLOB_OVERHEAD * column_is_blob(schema->columns));
    if (count > cursor_remaining(&reader->cursor))
        return error_create("table %s has fewer rows than it says", schema->name);
    TRY(table_spend(budget, cost));

    size_t rows = schema_rows(recording, schema).count;
    size_t row_limit = schema->table == TABLE_INFO ? 1 : UINT32_MAX;
    vector_reserve(&reader->ids, count);
    for (uint64_t previous = 0; reader->ids.count < count;) {
        uint64_t id = read_difference(&reader->cursor, &previous);
        if (id > rows || id >= row_limit || (!id && schema->blank_first_row))
            return error_create("table %s has a row out of place", schema->name);
        rows += id == rows;
        vector_push(&reader->ids, (uint32_t)id);
    }
    if (count)
        schema_resize(recording, schema, rows);
    reader->rows = schema_rows(recording, schema).bytes;
    return NULL;
}

static bool decode_blobs(struct section_reader *reader, const struct column *column)
{
    vector_for_each(id, &reader->ids) {
        uint64_t size = cursor_uleb(&reader->cursor);
        const uint8_t *bytes = cursor_bytes(&reader->cursor, size);
        if (reader->cursor.failed)
            return false;
        struct blob *blob = column_blob(column, reader->rows + *id * reader->schema->row_size);
        free(blob->bytes);
        *blob = (struct blob){memory_copy(bytes, size), size};
    }
    return true;
}

static bool decode_column(struct section_reader *reader, const struct column *column)
{
    uint64_t encoding = cursor_uleb(&reader->cursor);
    if (column_is_blob(column))
        return encoding == ENCODING_BLOB && decode_blobs(reader, column);
    uint64_t previous = 0;
    uint64_t all_bits = 0;
    vector_for_each(id, &reader->ids) {
        uint64_t value = encoding == ENCODING_DELTA ? read_difference(&reader->cursor, &previous)
                                                    : cursor_uleb(&reader->cursor);
        column_set(column, reader->rows + *id * reader->schema->row_size, value);
        all_bits |= value;
    }
    bool fits = column->size == 8 || !(all_bits >> 8 * column->size);
    return encoding <= ENCODING_DELTA && fits && !reader->cursor.failed;
}

static struct error *decode_section(struct recording *recording, const struct table_schema *schema,
                                    struct cursor section, uint64_t *budget)
{
    uint64_t row_count = cursor_uleb(&section);
    uint64_t column_count = cursor_uleb(&section);
    struct section_reader reader = {.schema = schema, .cursor = section};
    struct error *error = column_count ? decode_ids(recording, &reader, row_count, budget)
                                       : error_create("table %s has no columns", schema->name);
    for (size_t i = 0; !error && i < MIN(column_count, schema->column_count); i++)
        if (!decode_column(&reader, &schema->columns[i]))
            error = error_create("column %zu of table %s makes no sense", i, schema->name);
    vector_deinit(&reader.ids);
    return error;
}

struct error *table_decode(struct recording *recording, struct cursor body, uint64_t *budget)
{
    while (cursor_remaining(&body)) {
        uint64_t table = cursor_uleb(&body);
        struct cursor section = cursor_split(&body, cursor_uleb(&body));
        if (body.failed)
            return error_create("a table runs past the end of its chunk");
        const struct table_schema *schema = table < TABLE_LIMIT ? schema_of((unsigned)table) : NULL;
        if (schema)
            TRY(decode_section(recording, schema, section, budget));
    }
    return NULL;
}

static struct error *check_column(const struct recording *recording,
                                  const struct table_schema *schema, const struct column *column)
{
    const struct table_schema *target = schema_of(column->refers_to);
    uint64_t limit = target ? schema_rows(recording, target).count : column->limit;
    struct table_rows rows = schema_rows(recording, schema);
    for (size_t row = schema->blank_first_row; row < rows.count; row++)
        if (column_get(column, rows.bytes + row * schema->row_size) >=
            (target == schema ? row : limit))
            return error_create("row %zu of table %s holds a value that is out of range", row,
                                schema->name);
    return NULL;
}

struct error *table_check_all(const struct recording *recording)
{
    for (unsigned table = 0; table < TABLE_LIMIT; table++) {
        const struct table_schema *schema = schema_of(table);
        for (size_t i = 0; schema && i < schema->column_count; i++)
            if (schema->columns[i].refers_to || schema->columns[i].limit)
                TRY(check_column(recording, schema, &schema->columns[i]));
    }
    return NULL;
}

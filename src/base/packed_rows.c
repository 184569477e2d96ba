#include "base/packed_rows.h"

#include "base/cursor.h"
#include <string.h>

enum {
    WORD_SIZE = sizeof(uint32_t)
};

/* How any vector begins. */
struct rows {
    uint8_t *bytes;
    size_t count;
};

static struct rows rows_of(const void *owner, const struct packed_table *table)
{
    struct rows rows;
    memcpy(&rows, (const uint8_t *)owner + table->offset, sizeof(rows));
    return rows;
}

uint32_t packed_add_name(struct buffer *names, const char *name)
{
    uint32_t offset = (uint32_t)names->size;
    buffer_append(names, name, strlen(name) + 1);
    return offset;
}

void packed_write(const struct buffer *names, const void *owner, const struct packed_table *tables,
                  size_t table_count, struct buffer *bytes)
{
    buffer_append_uleb(bytes, names->size);
    buffer_append(bytes, names->bytes, names->size);
    for (const struct packed_table *table = tables; table < tables + table_count; table++) {
        struct rows rows = rows_of(owner, table);
        buffer_append_uleb(bytes, rows.count);
        buffer_append_uleb(bytes, table->row_size / WORD_SIZE);
        for (size_t column = 0; column < table->row_size; column += WORD_SIZE) {
            uint32_t previous = 0, word;
            for (size_t row = 0; row < rows.count; row++, previous = word) {
                memcpy(&word, rows.bytes + row * table->row_size + column, WORD_SIZE);
                uint32_t step = word - previous;
                buffer_append_uleb(bytes, step << 1 ^ -(step >> 31));
            }
        }
    }
}

static void read_table(struct cursor *cursor, void *owner, const struct packed_table *table)
{
    uint64_t count = cursor_uleb(cursor), words = cursor_uleb(cursor);
    if (!words || count > cursor_remaining(cursor) / words)
        cursor_fail(cursor);
    if (cursor->failed || !count)
        return;
    vector_resize_items((uint8_t *)owner + table->offset, count, table->row_size);
    struct rows rows = rows_of(owner, table);
    for (size_t column = 0; column < words * WORD_SIZE; column += WORD_SIZE) {
        uint32_t word = 0;
        for (size_t row = 0; row < count; row++) {
            uint32_t folded = (uint32_t)cursor_uleb(cursor);
            word += folded >> 1 ^ -(folded & 1);
            if (column < table->row_size)
                memcpy(rows.bytes + row * table->row_size + column, &word, WORD_SIZE);
        }
    }
}

bool packed_read(const void *bytes, size_t size, struct buffer *names, void *owner,
                 const struct packed_table *tables, size_t table_count)
{
    struct cursor cursor = cursor_over(bytes, size);
    struct cursor text = cursor_split(&cursor, cursor_uleb(&cursor));
    buffer_append(names, text.next, cursor_remaining(&text));
    for (size_t i = 0; i < table_count && cursor_remaining(&cursor); i++)
        read_table(&cursor, owner, &tables[i]);
    return !cursor.failed && (!names->size || !names->bytes[names->size - 1]);
}

void packed_tables_deinit(void *owner, const struct packed_table *tables, size_t table_count)
{
    for (size_t i = 0; i < table_count; i++)
        vector_deinit((uint8_t *)owner + tables[i].offset);
}

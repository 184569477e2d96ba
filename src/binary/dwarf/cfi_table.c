/* Finds and takes apart the entry that describes an address. */
#include "binary/dwarf/cfi_table.h"

#include <dwarf.h>
#include <string.h>

enum {
    FORMAT_BITS = 0x0f,
    RELATIVE_BITS = 0x70,
    SORTED_ROW_SIZE = 8
};

void cfi_table_deinit(struct cfi_table *table)
{
    vector_deinit(&table->index);
}

static struct cursor cursor_at(const struct cfi_table *table, const struct section *section,
                               uint64_t offset)
{
    struct cursor cursor = cursor_over(section->bytes, section->size);
    cursor.big_endian = table->big_endian;
    cursor_bytes(&cursor, offset);
    return cursor;
}

struct cursor cfi_cursor(const struct cfi_table *table, uint64_t offset)
{
    return cursor_at(table, &table->frames, offset);
}

static uint64_t read_number(const struct cfi_table *table, struct cursor *cursor, uint8_t format)
{
    switch (format) {
    case DW_EH_PE_absptr:
        return cursor_number(cursor, table->word_size);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static uint64_t read_pointer(const struct cfi_table *table, const struct section *section,
                             struct cursor *cursor, uint8_t encoding)
{
    uint64_t here = section->address + (uint64_t)(cursor->next - section->bytes);
    uint64_t value = read_number(table, cursor, encoding & FORMAT_BITS);
    if ((encoding & RELATIVE_BITS) == DW_EH_PE_pcrel)
        value += here;
    else if (encoding & RELATIVE_BITS)
        cursor_fail(cursor);
    return table->word_size == 4 ? (uint32_t)value : value;
}

uint64_t cfi_read_pointer(const struct cfi_table *table, struct cursor *cursor, uint8_t encoding)
{
    return read_pointer(table, &table->frames, cursor, encoding);
}

struct raw_entry {
    struct cursor body; /* after the id */
    bool is_common;
    uint64_t common_offset;
};

/* Steps over one entry. False at the end of the section. */
static bool read_raw_entry(const struct cfi_table *table, struct cursor *cursor,
                           struct raw_entry *raw)
{
    uint64_t length = cursor_u32(cursor);
    bool wide = length == UINT32_MAX;
    if (wide)
        length = cursor_u64(cursor);
    if (cursor->failed || (!length && !table->is_debug_frame))
        return false;
    uint64_t position = (uint64_t)(cursor->next - table->frames.bytes);
    raw->body = cursor_split(cursor, length);
    if (!table->is_debug_frame) {
        uint64_t distance = cursor_u32(&raw->body);
        raw->is_common = !distance;
        raw->common_offset = position - distance;
    } else {
        raw->common_offset = cursor_number(&raw->body, wide ? 8 : 4);
        raw->is_common = raw->common_offset == (wide ? UINT64_MAX : UINT32_MAX);
    }
    return !cursor->failed;
}

static bool read_augmentation(const struct cfi_table *table, const char *letters,
                              struct cursor data, struct cfi_entry *entry)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            entry->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'S')
            entry->is_signal_frame = true;
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'P')
            read_number(table, &data, cursor_u8(&data) & FORMAT_BITS);
        else if (*letters != 'B' && *letters != 'G') /* AArch64's, which carry no data */
            break;
    }
    return !data.failed;
}

static bool read_common(const struct cfi_table *table, uint64_t offset, struct cfi_entry *entry,
                        bool *augmented)
{
    struct cursor cursor = cfi_cursor(table, offset);
    struct raw_entry raw;
    if (!read_raw_entry(table, &cursor, &raw) || !raw.is_common)
        return false;
    struct cursor *body = &raw.body;
    uint8_t version = cursor_u8(body);
    const char *letters = cursor_string(body);
    if (version != 1 && version != 3 && version != 4)
        return false;
    if (version == 4 && (cursor_u8(body) != table->word_size || cursor_u8(body)))
        return false; /* the sizes of an address and of a segment */
    entry->code_alignment = cursor_uleb(body);
    entry->data_alignment = cursor_sleb(body);
    entry->return_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);
    *augmented = letters[0] == 'z';
    struct cursor data = cursor_split(body, *augmented ? cursor_uleb(body) : 0);
    if (letters[0] && !*augmented && strcmp(letters, "S") != 0)
        return false;
    entry->initial_instructions = *body;
    return read_augmentation(table, letters + *augmented, data, entry) && !body->failed;
}

static bool read_description(const struct cfi_table *table, struct raw_entry *raw,
                             struct cfi_entry *entry)
{
    bool augmented = false;
    *entry = (struct cfi_entry){0};
    if (raw->is_common || !read_common(table, raw->common_offset, entry, &augmented))
        return false;
    entry->start = cfi_read_pointer(table, &raw->body, entry->pointer_encoding);
    entry->end =
        entry->start + read_number(table, &raw->body, entry->pointer_encoding & FORMAT_BITS);
    if (augmented)
        cursor_bytes(&raw->body, cursor_uleb(&raw->body));
    entry->instructions = raw->body;
    return !raw->body.failed;
}

struct header {
    uint64_t frames_address; /* 0 if it cannot be read */
    const uint8_t *rows;     /* NULL unless they have the one encoding that linkers write */
    size_t row_count;
};

static struct header read_header(const struct cfi_table *table)
{
    struct cursor cursor = cursor_at(table, &table->header, 0);
    uint8_t version = cursor_u8(&cursor), frames_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor), row_encoding = cursor_u8(&cursor);
    struct header header = {read_pointer(table, &table->header, &cursor, frames_encoding)};
    if (cursor.failed || version != 1)
        return (struct header){0};
    uint64_t count = read_number(table, &cursor, count_encoding);
    if (row_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && count &&
        count <= cursor_remaining(&cursor) / SORTED_ROW_SIZE) {
        header.rows = cursor.next;
        header.row_count = count;
    }
    return header;
}

uint64_t cfi_frames_address(const struct cfi_table *table)
{
    return read_header(table).frames_address;
}

static int compare_starts(const void *left, const void *right)
{
    const struct cfi_index_entry *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->offset, b->offset);
}

static void build_index(struct cfi_table *table)
{
    struct cursor cursor = cfi_cursor(table, 0);
    struct raw_entry raw;
    struct cfi_entry entry;
    for (size_t offset = 0; read_raw_entry(table, &cursor, &raw);
         offset = table->frames.size - cursor_remaining(&cursor))
        if (read_description(table, &raw, &entry) && entry.start < entry.end)
            vector_push(&table->index, (struct cfi_index_entry){entry.start, offset});
    vector_sort(&table->index, compare_starts);
    table->row_count = table->index.count;
}

static struct cfi_index_entry index_row(const struct cfi_table *table, size_t row)
{
    if (!table->sorted)
        return table->index.items[row];
    struct cursor cursor = cursor_over(table->sorted + row * SORTED_ROW_SIZE, SORTED_ROW_SIZE);
    cursor.big_endian = table->big_endian;
    uint64_t start = table->header.address + (uint64_t)(int32_t)cursor_u32(&cursor);
    uint64_t description = table->header.address + (uint64_t)(int32_t)cursor_u32(&cursor);
    return (struct cfi_index_entry){start, description - table->frames.address};
}

/* How many entries start at or below an address. */
static size_t count_rows_up_to(struct cfi_table *table, uint64_t address)
{
    if (!table->indexed) {
        struct header header = read_header(table);
        table->sorted = header.rows;
        table->row_count = header.row_count;
        if (!table->sorted)
            build_index(table);
        table->indexed = true;
    }
    size_t low = 0, high = table->row_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->sorted) { /* in a large library each step misses the cache */
            __builtin_prefetch(table->sorted + (low + middle) / 2 * SORTED_ROW_SIZE);
            __builtin_prefetch(table->sorted + (middle + 1 + high) / 2 * SORTED_ROW_SIZE);
        }
        if (index_row(table, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool read_row(const struct cfi_table *table, size_t row, struct cfi_entry *entry)
{
    struct cursor cursor = cfi_cursor(table, index_row(table, row).offset);
    struct raw_entry raw;
    return read_raw_entry(table, &cursor, &raw) && read_description(table, &raw, entry);
}

bool cfi_find_entry(struct cfi_table *table, uint64_t address, struct cfi_entry *entry)
{
    size_t below = count_rows_up_to(table, address);
    return below && read_row(table, below - 1, entry) && address >= entry->start &&
           address < entry->end;
}

bool cfi_find_bounds(struct cfi_table *table, uint64_t address, struct address_range *bounds)
{
    size_t below = count_rows_up_to(table, address);
    uint64_t next = below < table->row_count ? index_row(table, below).start : UINT64_MAX;
    uint64_t start = below ? index_row(table, below - 1).start : 0, end = start;
    struct cfi_entry entry;
    if (below && read_row(table, below - 1, &entry) && entry.start == start)
        end = MAX(start, entry.end);
    bool covered = address < end;
    *bounds =
        covered ? (struct address_range){start, MIN(end, next)} : (struct address_range){end, next};
    return covered;
}

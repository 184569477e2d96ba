/* Finds and takes apart the entry that describes an address. */
#include "unwind/cfi_program.h"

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

static uint64_t read_number(const struct cfi_table *table, struct cursor *cursor, uint8_t format)
{
    switch (format) {
    case DW_EH_PE_absptr:
        return cursor_number(cursor, table->arch->word_size);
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

uint64_t cfi_read_pointer(const struct cfi_table *table, struct cursor *cursor, uint8_t encoding)
{
    uint64_t here = table->frames.address + (uint64_t)(cursor->next - table->frames.bytes);
    uint64_t value = read_number(table, cursor, encoding & FORMAT_BITS);
    if ((encoding & RELATIVE_BITS) == DW_EH_PE_pcrel)
        value += here;
    else if (encoding & RELATIVE_BITS)
        cursor_fail(cursor);
    return table->arch->word_size == 4 ? (uint32_t)value : value;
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
    if (cursor->failed || (!length && table->origin == RULE_EH_FRAME))
        return false;
    uint64_t position = (uint64_t)(cursor->next - table->frames.bytes);
    raw->body = cursor_split(cursor, length);
    if (table->origin == RULE_EH_FRAME) {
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
    struct cursor cursor = cursor_at(table, &table->frames, offset);
    struct raw_entry raw;
    if (!read_raw_entry(table, &cursor, &raw) || !raw.is_common)
        return false;
    struct cursor *body = &raw.body;
    uint8_t version = cursor_u8(body);
    const char *letters = cursor_string(body);
    if (version != 1 && version != 3 && version != 4)
        return false;
    if (version == 4 && (cursor_u8(body) != table->arch->word_size || cursor_u8(body)))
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

/* Every linker writes the table in this one encoding. */
static bool use_sorted_table(struct cfi_table *table)
{
    struct cursor cursor = cursor_at(table, &table->header, 0);
    uint8_t version = cursor_u8(&cursor), frames_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor), row_encoding = cursor_u8(&cursor);
    read_number(table, &cursor, frames_encoding & FORMAT_BITS);
    uint64_t count = read_number(table, &cursor, count_encoding);
    if (cursor.failed || version != 1 || row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        !count || count > cursor_remaining(&cursor) / SORTED_ROW_SIZE)
        return false;
    table->sorted = cursor.next;
    table->sorted_count = count;
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    const struct cfi_index_entry *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->offset, b->offset);
}

static void build_index(struct cfi_table *table)
{
    struct cursor cursor = cursor_at(table, &table->frames, 0);
    struct raw_entry raw;
    struct cfi_entry entry;
    for (size_t offset = 0; read_raw_entry(table, &cursor, &raw);
         offset = table->frames.size - cursor_remaining(&cursor))
        if (read_description(table, &raw, &entry) && entry.start < entry.end)
            vector_push(&table->index, (struct cfi_index_entry){entry.start, offset});
    vector_sort(&table->index, compare_starts);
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

bool cfi_find_entry(struct cfi_table *table, uint64_t address, struct cfi_entry *entry)
{
    if (!table->indexed && !use_sorted_table(table))
        build_index(table);
    table->indexed = true;

    size_t low = 0, high = table->sorted ? table->sorted_count : table->index.count;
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
    if (!low)
        return false;
    struct cursor cursor = cursor_at(table, &table->frames, index_row(table, low - 1).offset);
    struct raw_entry raw;
    return read_raw_entry(table, &cursor, &raw) && read_description(table, &raw, entry) &&
           address >= entry->start && address < entry->end;
}

struct cursor cfi_expression(const struct cfi_table *table, struct term term)
{
    struct cursor cursor = cursor_at(table, &table->frames, (uint32_t)term.offset);
    return cursor_split(&cursor, cursor_uleb(&cursor));
}

#include "binary/elf/frame_table.h"

#include "base/memory.h"
#include "binary/binary_private.h"
#include <dwarf.h>
#include <string.h>

enum {
    HEADER_ROW_SIZE = 8
};

/* The linker's sorted table is searched in place. Without one, every entry is read and sorted. */
struct frame_table {
    struct section frames;
    struct section header;
    size_t header_rows_offset, header_row_count;
    VECTOR(struct address_range) sorted;
};

void frame_table_destroy(struct frame_table *table)
{
    if (table)
        vector_deinit(&table->sorted);
    free(table);
}

static uint64_t read_pointer(const struct binary *binary, const struct section *section,
                             struct cursor *cursor, uint8_t encoding)
{
    uint64_t here = section->address + (uint64_t)(cursor->next - section->bytes), value = 0;
    unsigned format = encoding & 7, bits = 8U << (format ? format - 1 : 0);
    if (format == DW_EH_PE_absptr) {
        value = cursor_number(cursor, binary->info.word_size);
    } else if (format == DW_EH_PE_uleb128) {
        value = encoding & DW_EH_PE_signed ? (uint64_t)cursor_sleb(cursor) : cursor_uleb(cursor);
    } else if (format <= DW_EH_PE_udata8) {
        value = cursor_number(cursor, bits / 8);
        if (encoding & DW_EH_PE_signed)
            value = (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits));
    } else {
        cursor_fail(cursor);
    }
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        value += here;
    return binary->info.word_size == 4 ? (uint32_t)value : value;
}

/* The body of the entry at the cursor, which steps over it. */
static struct cursor next_entry(struct cursor *cursor)
{
    uint64_t size = cursor_u32(cursor);
    return cursor_split(cursor, size == UINT32_MAX ? cursor_u64(cursor) : size);
}

/* How the entries that share a CIE encode their addresses. */
static uint8_t address_encoding(const struct binary *binary, const struct section *frames,
                                uint64_t offset)
{
    struct cursor at = binary_cursor(binary, frames, offset), cie = next_entry(&at);
    cursor_u32(&cie);
    uint8_t version = cursor_u8(&cie);
    const char *augmentation = cursor_string(&cie);
    cursor_uleb(&cie);
    cursor_sleb(&cie);
    if (version == 1)
        cursor_u8(&cie);
    else
        cursor_uleb(&cie);
    if (*augmentation != 'z')
        return DW_EH_PE_absptr;
    cursor_uleb(&cie);
    for (const char *letter = augmentation + 1; *letter && !cie.failed; letter++) {
        if (*letter == 'R')
            return cursor_u8(&cie);
        if (*letter == 'L')
            cursor_u8(&cie);
        else if (*letter == 'P')
            read_pointer(binary, frames, &cie, cursor_u8(&cie));
    }
    return DW_EH_PE_absptr;
}

/* False if the entry is a CIE, or damaged. */
static bool read_bounds(const struct binary *binary, const struct section *frames,
                        struct cursor entry, struct address_range *bounds)
{
    if (entry.failed)
        return false;
    uint64_t offset = (uint64_t)(entry.next - frames->bytes), back = cursor_u32(&entry);
    if (!back || back > offset)
        return false;
    uint8_t encoding = address_encoding(binary, frames, offset - back);
    bounds->start = read_pointer(binary, frames, &entry, encoding);
    bounds->end = bounds->start + read_pointer(binary, frames, &entry, encoding & 0x0f);
    return !entry.failed && bounds->start < bounds->end;
}

/* Gives the address of .eh_frame, or 0. */
static uint64_t read_header(struct binary *binary, struct frame_table *table)
{
    if (!binary_section(binary, ".eh_frame_hdr", &table->header))
        return 0;
    struct cursor cursor = binary_cursor(binary, &table->header, 0);
    uint8_t version = cursor_u8(&cursor), pointer_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor), row_encoding = cursor_u8(&cursor);
    uint64_t frames = read_pointer(binary, &table->header, &cursor, pointer_encoding);
    if (cursor.failed || version != 1)
        return 0;
    uint64_t count = read_pointer(binary, &table->header, &cursor, count_encoding);
    if (row_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
        count <= cursor_remaining(&cursor) / HEADER_ROW_SIZE) {
        table->header_rows_offset = (size_t)(cursor.next - table->header.bytes);
        table->header_row_count = count;
    }
    return frames;
}

struct section frame_section_from_header(struct binary *binary)
{
    struct frame_table table = {0};
    uint64_t address = read_header(binary, &table);
    return address ? binary_section_at(binary, address) : (struct section){0};
}

static struct frame_table *frame_table_create(struct binary *binary)
{
    struct frame_table *table = MEMORY_NEW(struct frame_table);
    if (!binary_section(binary, ".eh_frame", &table->frames))
        return table;
    read_header(binary, table);
    struct cursor cursor = binary_cursor(binary, &table->frames, 0);
    while (!table->header_row_count && cursor_remaining(&cursor)) {
        struct address_range bounds;
        if (read_bounds(binary, &table->frames, next_entry(&cursor), &bounds))
            vector_push(&table->sorted, bounds);
    }
    SORT_BY_ADDRESS(&table->sorted, start);
    return table;
}

/* Column 0 is where a function starts, and column 1 where its entry is. */
static uint64_t header_cell(const struct binary *binary, const struct frame_table *table,
                            size_t row, size_t column)
{
    struct cursor cursor = binary_cursor(
        binary, &table->header, table->header_rows_offset + row * HEADER_ROW_SIZE + column * 4);
    return table->header.address + (uint64_t)(int64_t)(int32_t)cursor_u32(&cursor);
}

/* Finds the last entry that starts at or below an address, and the start of the next. */
static void search_header(const struct binary *binary, const struct frame_table *table,
                          uint64_t address, struct address_range *last, uint64_t *next)
{
    size_t low = 0, high = table->header_row_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (header_cell(binary, table, middle, 0) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < table->header_row_count)
        *next = header_cell(binary, table, low, 0);
    if (!low)
        return;
    struct cursor cursor = binary_cursor(
        binary, &table->frames, header_cell(binary, table, low - 1, 1) - table->frames.address);
    uint64_t start = header_cell(binary, table, low - 1, 0);
    if (!read_bounds(binary, &table->frames, next_entry(&cursor), last) || last->start != start)
        *last = (struct address_range){start, start};
}

bool binary_frame_bounds(struct binary *binary, uint64_t address, struct address_range *bounds)
{
    if (!binary->frames)
        binary->frames = frame_table_create(binary);
    const struct frame_table *table = binary->frames;
    struct address_range last = {0};
    uint64_t next = UINT64_MAX;
    if (table->header_row_count) {
        search_header(binary, table, address, &last, &next);
    } else {
        size_t below = COUNT_AT_OR_BELOW(&table->sorted, start, address);
        if (below)
            last = table->sorted.items[below - 1];
        if (below < table->sorted.count)
            next = table->sorted.items[below].start;
    }
    bool covered = address < last.end;
    *bounds = covered ? (struct address_range){last.start, MIN(last.end, next)}
                      : (struct address_range){last.end, next};
    return covered;
}

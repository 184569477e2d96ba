#include "binary/elf/elf_symbols.h"

#include "base/buffer.h"
#include "binary/binary_private.h"
#include <elf.h>
#include <lzma.h>

enum {
    MINI_DEBUG_LIMIT = 256 << 20,
    MINI_DEBUG_STEP = 1 << 16
};

static size_t row_size(const struct binary *binary)
{
    return binary->info.word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* PT_DYNAMIC does not say how many symbols there are, but its hash table reaches the last. */
static size_t count_dynamic_symbols(const struct binary *binary)
{
    struct section table = binary_dynamic_table(binary, DT_HASH);
    if (table.size) {
        struct cursor chain_count = binary_cursor(binary, &table, 4);
        return cursor_u32(&chain_count);
    }
    table = binary_dynamic_table(binary, DT_GNU_HASH);
    struct cursor cursor = binary_cursor(binary, &table, 0);
    uint64_t buckets = cursor_u32(&cursor), first_hashed = cursor_u32(&cursor);
    uint64_t filter_words = cursor_u32(&cursor), last = 0;
    cursor_bytes(&cursor, 4 + filter_words * binary->info.word_size);
    for (uint64_t i = 0; i < buckets && !cursor.failed; i++) {
        uint64_t first_in_bucket = cursor_u32(&cursor);
        last = MAX(last, first_in_bucket);
    }
    if (last < first_hashed)
        return first_hashed;
    cursor_bytes(&cursor, (last - first_hashed) * 4);
    while (!(cursor_u32(&cursor) & 1) && !cursor.failed)
        last++;
    return last + 1;
}

struct elf_symbol_table elf_symbol_table_open(struct binary *binary, uint32_t section_type)
{
    struct elf_symbol_table table = {.binary = binary};
    vector_for_each(header, &binary->sections) {
        if (header->type == section_type && header->link < binary->sections.count &&
            binary_read_section(binary, header, &table.rows) &&
            binary_read_section(binary, &binary->sections.items[header->link], &table.names)) {
            table.count = table.rows.size / row_size(binary);
            return table;
        }
    }
    if (section_type == SHT_DYNSYM && binary->sections.count <= 1) {
        table.rows = binary_dynamic_table(binary, DT_SYMTAB);
        table.names = binary_dynamic_table(binary, DT_STRTAB);
        size_t count = count_dynamic_symbols(binary);
        table.count = MIN(count, table.rows.size / row_size(binary));
    }
    return table;
}

struct elf_symbol elf_symbol_table_row(const struct elf_symbol_table *table, size_t row)
{
    struct elf_symbol symbol = {.name = ""};
    if (row >= table->count)
        return symbol;
    const struct binary *binary = table->binary;
    struct cursor cursor = binary_cursor(binary, &table->rows, row * row_size(binary));
    uint32_t name = cursor_u32(&cursor);
    if (binary->info.word_size == 4) {
        symbol.value = cursor_u32(&cursor);
        symbol.size = cursor_u32(&cursor);
    }
    uint8_t kind = cursor_u8(&cursor);
    cursor_u8(&cursor);
    symbol.section = cursor_u16(&cursor);
    if (binary->info.word_size == 8) {
        symbol.value = cursor_u64(&cursor);
        symbol.size = cursor_u64(&cursor);
    }
    symbol.type = ELF64_ST_TYPE(kind);
    symbol.binding = ELF64_ST_BIND(kind);
    if (name && name < table->names.size)
        symbol.name = (const char *)table->names.bytes + name;
    return symbol;
}

static bool unpack_xz(const struct section *packed, struct buffer *output)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MINI_DEBUG_LIMIT, 0);
    stream.next_in = packed->bytes;
    stream.avail_in = packed->size;
    while (status == LZMA_OK && output->size < MINI_DEBUG_LIMIT) {
        stream.next_out = buffer_room(output, MINI_DEBUG_STEP);
        stream.avail_out = MINI_DEBUG_STEP;
        status = lzma_code(&stream, LZMA_FINISH);
        output->size = stream.total_out;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

struct binary *mini_debug_info_open(struct binary *binary)
{
    struct section packed;
    if (!binary_section(binary, ".gnu_debugdata", &packed))
        return NULL;
    AUTO(buffer_deinit) struct buffer bytes = {0};
    struct binary *inner = NULL;
    if (unpack_xz(&packed, &bytes)) {
        struct contents contents = {.size = bytes.size};
        contents.bytes = (uint8_t *)buffer_take_string(&bytes);
        error_discard(binary_create(binary->owner, binary->info.path, &contents, &inner));
    }
    if (!inner)
        binary_warn(binary, "the MiniDebugInfo of %s is damaged", binary->info.path);
    return inner;
}

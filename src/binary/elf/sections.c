/* The bytes of sections: plain or compressed, and the tables that PT_DYNAMIC leads to. */
#include "binary/binary_private.h"

#include "base/text.h"
#include "binary/elf/inflation.h"
#include <elf.h>
#include <string.h>

enum {
    LONGEST_NAME = 64, /* of those that are asked for */
};

/* .zdebug_info goes by the name .debug_info. */
static uint64_t name_key(const char *name)
{
    name += text_starts_with(name, ".zdebug_") ? 2 : name[0] == '.';
    return hash_bytes(name, strnlen(name, LONGEST_NAME));
}

void binary_index_sections(struct binary *binary)
{
    AUTO(vector_deinit) layer_vector code = {0};
    uint64_t room = 2 * (uint64_t)binary->contents.size;
    bool has_code_bytes = false;
    for (uint32_t i = 0; i < binary->sections.count; i++) {
        struct section_header *header = &binary->sections.items[i];
        if (header->flags & SHF_EXECINSTR) {
            uint64_t end = header->address + MIN(header->size, ~header->address);
            vector_push(&code, (struct layer){{header->address, end}, i});
            has_code_bytes |= header->type != SHT_NOBITS;
        }
        if (header->type == SHT_NOBITS || header->type == SHT_NULL || !header->size)
            continue;
        struct map_entry *named = map_at(&binary->section_names, name_key(header->name));
        named->pointer = named->pointer ?: header;
        /* Sections do not overlap. Were each to claim the whole file, it would be read as often. */
        uint64_t in_file = binary->contents.size - MIN(header->offset, binary->contents.size);
        uint64_t size = header->size <= in_file ? header->size : 0;
        header->unreadable = size > room;
        room -= header->unreadable ? 0 : size;
        if (header->unreadable)
            binary_warn(binary, "sections of %s overlap, so some are not used", binary->info.path);
    }
    binary->is_hollow = code.count && !has_code_bytes;
    layers_flatten(&code, LOWEST_VALUE_WINS, &binary->code_sections);
}

struct section_header *binary_section_header(const struct binary *binary, const char *name)
{
    return map_pointer(&binary->section_names, name_key(name));
}

const struct section_header *binary_own_code_section(const struct binary *binary, uint64_t address)
{
    uint32_t index = boundaries_find(&binary->code_sections, address, &(struct address_range){0});
    return index == NO_LAYER ? NULL : &binary->sections.items[index];
}

bool binary_has_dwarf(const struct binary *binary)
{
    return binary_section_header(binary, ".debug_info");
}

static bool is_compressed(const struct section_header *header)
{
    return header->flags & SHF_COMPRESSED || text_starts_with(header->name, ".zdebug_");
}

static bool is_whole(const struct binary *binary, const struct section_header *header)
{
    size_t size = binary->contents.size;
    return header->offset <= size && header->size <= size - header->offset;
}

static struct section stored_bytes(const struct binary *binary, const struct section_header *header)
{
    return (struct section){binary->contents.bytes + header->offset, header->size, header->address};
}

static struct inflation *inflation_of(const struct binary *binary, struct section_header *header)
{
    if (header->inflation)
        return header->inflation;
    struct section stored = stored_bytes(binary, header);
    struct cursor input = binary_cursor(binary, &stored, 0);
    uint32_t method = COMPRESSED_WITH_ZLIB;
    uint64_t size = 0;
    if (header->flags & SHF_COMPRESSED) {
        size_t word = binary->info.word_size;
        method = cursor_u32(&input);
        cursor_bytes(&input, word - 4);
        size = cursor_number(&input, word);
        cursor_bytes(&input, word);
    } else { /* .zdebug_*: "ZLIB" and a big-endian size */
        input.big_endian = true;
        cursor_u32(&input);
        size = cursor_u64(&input);
    }
    return header->inflation = inflation_create(&binary->contents, input, method, size);
}

void binary_prefetch_section(struct binary *binary, const char *name)
{
    struct section_header *header = binary_section_header(binary, name);
    if (header && !header->inflation && header->type != SHT_NOBITS && is_whole(binary, header) &&
        is_compressed(header))
        inflation_begin(inflation_of(binary, header));
}

bool binary_read_section(struct binary *binary, struct section_header *header,
                         struct section *section)
{
    *section = (struct section){0};
    if (!header || header->unreadable || header->type == SHT_NOBITS)
        return false;
    if (!is_whole(binary, header)) {
        binary_warn(binary, "%s is cut short: it lacks %s", binary->info.path, header->name);
        return false;
    }
    *section = stored_bytes(binary, header);
    if (is_compressed(header) &&
        !(section->bytes = inflation_finish(inflation_of(binary, header), &section->size))) {
        *section = (struct section){0};
        header->unreadable = true;
        binary_warn(binary, "cannot decompress %s of %s", header->name, binary->info.path);
    }
    return section->size;
}

bool binary_section(struct binary *binary, const char *name, struct section *section)
{
    return binary_read_section(binary, binary_section_header(binary, name), section);
}

struct section binary_image(const struct binary *binary)
{
    return (struct section){.bytes = binary->contents.bytes, .size = binary->contents.size};
}

struct section binary_section_at(const struct binary *binary, uint64_t address)
{
    struct section section = {.address = address};
    section.bytes = binary_bytes_at(binary, address, &section.size);
    return section;
}

uint64_t binary_dynamic_value(const struct binary *binary, uint64_t tag)
{
    struct section dynamic = binary_section_at(binary, binary->dynamic.address);
    dynamic.size = MIN(dynamic.size, binary->dynamic.file_size);
    struct cursor cursor = binary_cursor(binary, &dynamic, 0);
    for (;;) {
        uint64_t found = cursor_number(&cursor, binary->info.word_size);
        uint64_t value = cursor_number(&cursor, binary->info.word_size);
        if (found == DT_NULL)
            return 0;
        if (found == tag)
            return value;
    }
}

struct section binary_dynamic_table(const struct binary *binary, uint64_t tag)
{
    uint64_t address = binary_dynamic_value(binary, tag);
    if (!address)
        return (struct section){0};
    /* glibc's loader relocates these in place, and musl's does not. */
    return binary_section_at(
        binary, address >= binary->dynamic_bias ? address - binary->dynamic_bias : address);
}

const char *binary_soname(const struct binary *binary)
{
    struct section strings = binary_dynamic_table(binary, DT_STRTAB);
    uint64_t offset = binary_dynamic_value(binary, DT_SONAME);
    return offset && offset < strings.size ? (const char *)strings.bytes + offset : "";
}

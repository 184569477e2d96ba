#include "binary/symbols/plt.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/binary_private.h"
#include "binary/elf/elf_symbols.h"
#include <elf.h>
#include <string.h>

struct stub_reader {
    struct binary *binary;
    function_finder *function_at;
    uint64_t got;
    struct elf_symbol_table symbols;
    struct map unnamed; /* GOT slot -> the stub's address */
    struct map sizes;   /* a stub's address -> its size */
};

static bool is_plt(const struct section_header *header)
{
    return header->flags & SHF_EXECINSTR &&
           (text_starts_with(header->name, ".plt") || !strcmp(header->name, ".iplt"));
}

bool plt_section_at(const struct binary *binary, uint64_t address, struct address_range *bounds)
{
    const struct section_header *header = binary_own_code_section(binary, address);
    if (!header || !is_plt(header))
        return false;
    *bounds = (struct address_range){header->address, header->address + header->size};
    return true;
}

static void add_stub(struct stub_reader *reader, uint64_t slot, uint64_t address, uint64_t size)
{
    if (reader->binary->info.word_size == 4)
        slot = (uint32_t)slot;
    map_at(&reader->unnamed, slot)->value = address;
    map_at(&reader->sizes, address)->value = size;
}

/* Instructions are little-endian on each CPU here, whatever the order of its data. */
static uint32_t word_at(const struct section *code, size_t offset)
{
    struct cursor cursor = cursor_over(code->bytes, code->size);
    cursor_bytes(&cursor, offset);
    return cursor_u32(&cursor);
}

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
    return (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits));
}

static void find_x86_stubs(struct stub_reader *reader, const struct section *code)
{
    enum {
        JUMP_ABSOLUTE_OR_RIP = 0x25ff,
        JUMP_FROM_EBX = 0xa3ff,
        NOP_2 = 0x9066,
        JUMP_SIZE = 6
    };
    size_t stride = (uint16_t)word_at(code, JUMP_SIZE) == NOP_2 ? 8 : 16;
    bool is_64 = reader->binary->info.elf_machine == EM_X86_64;
    for (size_t at = 0; at + JUMP_SIZE <= code->size; at++) {
        uint16_t opcode = (uint16_t)word_at(code, at);
        uint64_t base = 0;
        if (opcode == JUMP_ABSOLUTE_OR_RIP)
            base = is_64 ? code->address + at + JUMP_SIZE : 0;
        else if (opcode == JUMP_FROM_EBX && !is_64)
            base = reader->got;
        else
            continue;
        add_stub(reader, base + sign_extend(word_at(code, at + 2), 32),
                 code->address + at - at % stride, stride);
    }
}

/* [bti c;] adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; br x17 */
static void find_aarch64_stubs(struct stub_reader *reader, const struct section *code)
{
    for (size_t at = 0; at + 16 <= code->size; at += 4) {
        uint32_t adrp = word_at(code, at), load = word_at(code, at + 4);
        if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
            continue;
        uint64_t pages = sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
        uint64_t page = ((code->address + at) & ~UINT64_C(0xfff)) + (pages << 12);
        size_t lead = at && word_at(code, at - 4) == 0xd503245f ? 4 : 0;
        add_stub(reader, page + (uint64_t)(load >> 10 & 0xfff) * 8, code->address + at - lead,
                 16 + lead);
    }
}

/* add ip, pc, high; add ip, ip, middle; ldr pc, [ip, low]! */
static void find_arm_stubs(struct stub_reader *reader, const struct section *code)
{
    for (size_t at = 0; at + 12 <= code->size; at += 4) {
        uint32_t high = word_at(code, at), middle = word_at(code, at + 4);
        uint32_t low = word_at(code, at + 8);
        if (high >> 8 == 0xe28fc6 && middle >> 8 == 0xe28cca && low >> 12 == 0xe5bcf)
            add_stub(reader,
                     code->address + at + 8 + ((high & 0xff) << 20) + ((middle & 0xff) << 12) +
                         (low & 0xfff),
                     code->address + at, 12);
    }
}

/* auipc t3, high; ld t3, low(t3); jalr t1, t3; nop */
static void find_riscv_stubs(struct stub_reader *reader, const struct section *code)
{
    for (size_t at = 0; at + 16 <= code->size; at += 16) {
        uint32_t high = word_at(code, at), low = word_at(code, at + 4);
        if ((high & 0xfff) == 0xe17)
            add_stub(reader,
                     code->address + at + sign_extend(high & ~0xfffU, 32) +
                         sign_extend(low >> 20, 12),
                     code->address + at, 16);
    }
}

static void find_stubs(struct stub_reader *reader, const struct section *code)
{
    uint16_t machine = reader->binary->info.elf_machine;
    if (machine == EM_X86_64 || machine == EM_386)
        find_x86_stubs(reader, code);
    else if (machine == EM_AARCH64)
        find_aarch64_stubs(reader, code);
    else if (machine == EM_ARM)
        find_arm_stubs(reader, code);
    else if (machine == EM_RISCV)
        find_riscv_stubs(reader, code);
}

/* A slot that no symbol fills is an IFUNC's, and its relocation gives the resolver's address. */
static const char *resolver_name(struct stub_reader *reader, uint64_t slot, struct cursor *addend)
{
    struct binary *binary = reader->binary;
    struct section in_place = binary_section_at(binary, slot);
    struct cursor value = cursor_remaining(addend) ? *addend : binary_cursor(binary, &in_place, 0);
    uint64_t address = cursor_number(&value, binary->info.word_size);
    struct address_range plt;
    if (plt_section_at(binary, address, &plt))
        return "";
    const struct symbol *resolver = reader->function_at(binary, address);
    return resolver && resolver->address == address ? resolver->name : "";
}

/* Backwards, since a large library's table opens with megabytes of relative relocations. */
static void name_stubs(struct stub_reader *reader, struct section_header *header,
                       symbol_vector *stubs)
{
    struct binary *binary = reader->binary;
    struct section rows;
    binary_read_section(binary, header, &rows);
    size_t word = binary->info.word_size, size = word * (header->type == SHT_RELA ? 3 : 2);
    for (size_t row = rows.size / size; row-- && reader->unnamed.count;) {
        struct cursor rest = binary_cursor(binary, &rows, row * size);
        struct cursor cursor = cursor_split(&rest, size);
        uint64_t slot = cursor_number(&cursor, word), address = map_value(&reader->unnamed, slot);
        if (!map_remove(&reader->unnamed, slot))
            continue;
        uint64_t symbol = cursor_number(&cursor, word) >> (word == 8 ? 32 : 8);
        const char *name = symbol ? elf_symbol_table_row(&reader->symbols, symbol).name
                                  : resolver_name(reader, slot, &cursor);
        if (*name)
            vector_push(stubs, (struct symbol){
                                   .name = string_format("%.*s@plt", (int)strcspn(name, "@"), name),
                                   .address = address,
                                   .size = map_value(&reader->sizes, address),
                                   .plt = true});
    }
}

/* What is left is the way into the loader, and stubs that are used only on a first call. */
static void name_gaps(struct address_range section, const symbol_vector *named, symbol_vector *gaps)
{
    uint64_t address = section.start, end = section.end;
    size_t below = COUNT_AT_OR_BELOW(named, address, address);
    for (size_t i = below ? below - 1 : 0; address < end; i++) {
        struct symbol next = i < named->count ? named->items[i] : (struct symbol){.address = end};
        if (address < MIN(next.address, end))
            vector_push(gaps, (struct symbol){.name = string_copy(".plt"),
                                              .address = address,
                                              .size = MIN(next.address, end) - address,
                                              .plt = true});
        address = MAX(address, next.address + next.size);
    }
}

void plt_read_stubs(struct binary *binary, function_finder *function_at, symbol_vector *stubs)
{
    struct stub_reader reader = {.binary = binary,
                                 .function_at = function_at,
                                 .got = binary_dynamic_value(binary, DT_PLTGOT),
                                 .symbols = elf_symbol_table_open(binary, SHT_DYNSYM)};
    struct section code;
    vector_for_each(header, &binary->sections)
        if (is_plt(header) && binary_read_section(binary, header, &code))
            find_stubs(&reader, &code);
    /* The first stub calls the loader through a slot that has no relocation. */
    if (reader.got)
        map_remove(&reader.unnamed, reader.got + 2 * (uint64_t)binary->info.word_size);
    for (size_t i = binary->sections.count; i--;) {
        struct section_header *header = &binary->sections.items[i];
        if (header->flags & SHF_ALLOC && (header->type == SHT_RELA || header->type == SHT_REL))
            name_stubs(&reader, header, stubs);
    }
    map_deinit(&reader.unnamed);
    map_deinit(&reader.sizes);
    SORT_BY_ADDRESS(stubs, address);
    AUTO(vector_deinit) symbol_vector gaps = {0};
    vector_for_each(boundary, &binary->code_sections)
        if (boundary->value != NO_LAYER && is_plt(&binary->sections.items[boundary->value]))
            name_gaps((struct address_range){boundary->address, boundary[1].address}, stubs, &gaps);
    vector_for_each(gap, &gaps)
        vector_push(stubs, *gap);
    SORT_BY_ADDRESS(stubs, address);
}

/* The rows of ELF symbol tables, as they stand in the file. */
#pragma once

#include "binary/binary.h"

struct elf_symbol_table {
    const struct binary *binary;
    struct section rows, names;
    size_t count;
};

struct elf_symbol {
    const char *name; /* "" if it has none */
    uint64_t value, size;
    uint16_t section;
    uint8_t type, binding;
};

/* SHT_SYMTAB or SHT_DYNSYM; the latter also where there are no section headers. It may be empty. */
struct elf_symbol_table elf_symbol_table_open(struct binary *binary, uint32_t section_type);
/* All blank if there is no such row. */
struct elf_symbol elf_symbol_table_row(const struct elf_symbol_table *table, size_t row);

/* The ELF file that MiniDebugInfo packs into .gnu_debugdata, or NULL. The caller destroys it. */
struct binary *mini_debug_info_open(struct binary *binary);

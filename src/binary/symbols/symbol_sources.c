#include "binary/symbols/symbol_sources.h"

#include "base/text.h"
#include "binary/binary_private.h"
#include "binary/elf/elf_symbols.h"
#include "binary/search/debug_file.h"
#include "binary/symbols/go_table.h"
#include <elf.h>
#include <string.h>

/* Assemblers' own labels, and the $a, $t, $d and $x that mark where code and data alternate. */
static bool is_internal_label(const char *name)
{
    return name[0] == '$' || text_starts_with(name, ".L");
}

static bool convert(const struct binary *file, const struct elf_symbol *row,
                    struct defined_symbol *defined)
{
    bool is_function = row->type == STT_FUNC || row->type == STT_GNU_IFUNC;
    if (row->section == SHN_UNDEF || (row->type > STT_OBJECT && !is_function))
        return false;
    const struct section_header *section = row->section < MIN(file->sections.count, SHN_LORESERVE)
                                               ? &file->sections.items[row->section]
                                               : NULL;
    if (section && !(section->flags & SHF_ALLOC))
        return false;
    if (row->type == STT_NOTYPE && (!*row->name || is_internal_label(row->name)))
        return false;
    bool in_code = section && section->flags & SHF_EXECINSTR;
    bool thumb = file->info.elf_machine == EM_ARM && is_function && row->value & 1;
    uint64_t address = row->value - thumb;
    *defined = (struct defined_symbol){
        .symbol = {.name = row->name,
                   .address = address,
                   .size = MIN(row->size, ~address),
                   .thumb = thumb,
                   .indirect = row->type == STT_GNU_IFUNC,
                   .is_data = !is_function && !(row->type == STT_NOTYPE && in_code)},
        .section_end = section ? section->address + section->size : address,
        .binding = row->binding,
        .typed = row->type != STT_NOTYPE};
    return true;
}

/* Tells whether the file has such a table. */
static bool read_table(struct binary *file, uint32_t type, enum symbol_kinds kinds,
                       defined_symbol_vector *symbols)
{
    struct elf_symbol_table table = elf_symbol_table_open(file, type);
    const char *source_file = NULL; /* its symbol comes before its local symbols */
    for (size_t i = 1; i < table.count; i++) {
        struct elf_symbol row = elf_symbol_table_row(&table, i);
        if (row.type == STT_FILE)
            source_file = *row.name ? row.name : NULL;
        struct defined_symbol defined;
        if (convert(file, &row, &defined) &&
            kinds & (defined.symbol.is_data ? SYMBOLS_OF_DATA : SYMBOLS_OF_CODE))
            vector_push(symbols, defined)->symbol.file =
                row.binding == STB_LOCAL ? source_file : NULL;
    }
    return table.count > 1;
}

static void read_go_functions(struct binary *binary, defined_symbol_vector *symbols)
{
    struct go_table *go = go_table_of(binary);
    struct symbol symbol;
    for (size_t i = 0; go && go_table_function(go, i, &symbol); i++)
        vector_push(symbols, (struct defined_symbol){
                                 .symbol = symbol, .binding = STB_GLOBAL, .typed = true});
}

void symbol_sources_read(struct binary *binary, struct binary *mini, enum symbol_kinds kinds,
                         defined_symbol_vector *symbols)
{
    struct binary *debug = binary_debug_file(binary, SEARCHED_SERVERS);
    bool has_full_table = (debug != binary && read_table(debug, SHT_SYMTAB, kinds, symbols)) ||
                          read_table(binary, SHT_SYMTAB, kinds, symbols);
    /* Also beside a full table, which `strip --keep-symbol` may have thinned. */
    read_table(binary, SHT_DYNSYM, kinds, symbols);
    if (has_full_table)
        return;
    if (mini)
        read_table(mini, SHT_SYMTAB, kinds, symbols);
    if (kinds & SYMBOLS_OF_CODE)
        read_go_functions(binary, symbols);
}

/* name@VERSION is kept for old programs, and name@@VERSION is the current one. */
static bool is_old_version(const char *name)
{
    const char *at = strchr(name, '@');
    return at && at[1] != '@';
}

int defined_symbol_rank(const struct defined_symbol *left, const struct defined_symbol *right)
{
    const char *left_name = left->symbol.name, *right_name = right->symbol.name;
    int order = COMPARE(!left->symbol.size, !right->symbol.size);
    order = order ? order : COMPARE(!left->typed, !right->typed);
    order = order ? order : COMPARE(!*left_name, !*right_name);
    order = order ? order : COMPARE(left->binding == STB_LOCAL, right->binding == STB_LOCAL);
    order = order ? order : COMPARE(is_old_version(left_name), is_old_version(right_name));
    order = order ? order : COMPARE(strspn(left_name, "_"), strspn(right_name, "_"));
    /* Such as the many handlers that firmware makes weak aliases of one default. */
    order = order ? order : COMPARE(left->binding == STB_WEAK, right->binding == STB_WEAK);
    order = order ? order : COMPARE(strcspn(left_name, "@"), strcspn(right_name, "@"));
    return order ? order : strcmp(left_name, right_name);
}

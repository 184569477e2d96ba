#include "binary/symbols/symbols.h"

#include "base/memory.h"
#include "base/text.h"
#include "binary/binary_private.h"
#include "binary/dwarf/eh_frame.h"
#include "binary/elf/elf_symbols.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/plt.h"
#include "binary/symbols/symbol_sources.h"
#include <ctype.h>
#include <elf.h>
#include <fnmatch.h>
#include <string.h>

/* How far back to look for a symbol that encloses smaller ones, as in hand-written assembly. */
enum {
    NESTING_REACH = 16
};

/* Each is sorted by address, and built when it is first needed. */
struct symbol_tables {
    symbol_vector functions, variables, stubs;
    bool has_functions, has_variables, has_stubs;
    struct binary *mini;
};

static void tables_destroy(void *data)
{
    struct symbol_tables *tables = data;
    vector_for_each(stub, &tables->stubs)
        free((char *)stub->name);
    vector_deinit(&tables->functions);
    vector_deinit(&tables->variables);
    vector_deinit(&tables->stubs);
    binary_destroy(tables->mini);
    free(tables);
}

static struct symbol_tables *tables_of(struct binary *binary)
{
    struct binary_cache *cache = binary_cache(binary, CACHE_SYMBOLS);
    if (!cache->data) {
        struct symbol_tables *tables = MEMORY_NEW(struct symbol_tables);
        tables->mini = mini_debug_info_open(binary);
        *cache = (struct binary_cache){tables, tables_destroy};
    }
    return cache->data;
}

/* A label reaches to the next symbol, but not out of its section or its .eh_frame entry. */
static uint64_t label_size(struct binary *binary, const struct defined_symbol *label, uint64_t next)
{
    uint64_t address = label->symbol.address, end = MIN(next, label->section_end);
    if (!label->symbol.is_data) {
        struct address_range frame;
        binary_frame_bounds(binary, address, &frame);
        end = MIN(end, frame.end);
    }
    return end > address ? end - address : 0;
}

static void build_table(struct binary *binary, enum symbol_kinds kind, symbol_vector *table)
{
    AUTO(vector_deinit) defined_symbol_vector all = {0};
    symbol_sources_read(binary, tables_of(binary)->mini, kind, &all);
    SORT_BY_ADDRESS(&all, symbol.address);
    vector_reserve(table, all.count);
    uint64_t sized_end = 0;
    for (size_t next = 0; next < all.count;) {
        const struct defined_symbol *best = &all.items[next++];
        for (; next < all.count && all.items[next].symbol.address == best->symbol.address; next++)
            if (defined_symbol_rank(&all.items[next], best) < 0)
                best = &all.items[next];
        struct symbol symbol = best->symbol;
        struct address_range plt;
        if (symbol.size)
            sized_end = MAX(sized_end, symbol.address + symbol.size);
        else if (symbol.address >= sized_end && !plt_section_at(binary, symbol.address, &plt))
            symbol.size = label_size(
                binary, best, next < all.count ? all.items[next].symbol.address : UINT64_MAX);
        if (symbol.size)
            vector_push(table, symbol);
    }
}

static const symbol_vector *functions_of(struct binary *binary)
{
    struct symbol_tables *tables = tables_of(binary);
    if (!tables->has_functions)
        build_table(binary, SYMBOLS_OF_CODE, &tables->functions);
    tables->has_functions = true;
    return &tables->functions;
}

static const symbol_vector *stubs_of(struct binary *binary)
{
    struct symbol_tables *tables = tables_of(binary);
    if (!tables->has_stubs)
        plt_read_stubs(binary, binary_function_at, &tables->stubs);
    tables->has_stubs = true;
    return &tables->stubs;
}

static const struct symbol *search(const symbol_vector *table, uint64_t address,
                                   struct address_range *extent)
{
    size_t below = COUNT_AT_OR_BELOW(table, address, address);
    if (below < table->count)
        address_range_narrow(extent, 0, table->items[below].address);
    for (size_t back = 1; back <= MIN(below, NESTING_REACH); back++) {
        const struct symbol *symbol = &table->items[below - back];
        uint64_t end = symbol->address + symbol->size;
        if (address < end) {
            address_range_narrow(extent, symbol->address, end);
            return symbol;
        }
        address_range_narrow(extent, end, UINT64_MAX);
    }
    return NULL;
}

const struct symbol *binary_function_over(struct binary *binary, uint64_t address,
                                          struct address_range *extent)
{
    struct address_range plt;
    if (!plt_section_at(binary, address, &plt))
        return search(functions_of(binary), address, extent);
    address_range_narrow(extent, plt.start, plt.end);
    return search(stubs_of(binary), address, extent);
}

const struct symbol *binary_function_at(struct binary *binary, uint64_t address)
{
    struct address_range extent = {0};
    return binary_function_over(binary, address, &extent);
}

const struct symbol *binary_data_at(struct binary *binary, uint64_t address)
{
    struct symbol_tables *tables = tables_of(binary);
    if (!tables->has_variables)
        build_table(binary, SYMBOLS_OF_DATA, &tables->variables);
    tables->has_variables = true;
    struct address_range extent = {0};
    return search(&tables->variables, address, &extent);
}

static bool same_but_for_version(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    return !strncmp(name, wanted, length) && (!name[length] || name[length] == '@');
}

/* A word that every mangling of a name contains, to spare demangling all the others. */
static char *telling_word(const char *name)
{
    size_t end = strcspn(name, "(<["), start = end;
    while (start && (isalnum((unsigned char)name[start - 1]) || name[start - 1] == '_'))
        start--;
    return memory_copy(name + start, strstr(name, "operator") ? 0 : end - start);
}

/* A copy that the compiler specialised or renamed, such as parse.constprop.0. */
static bool is_clone_of(const char *name, const char *wanted)
{
    static const char *const suffixes[] = {".constprop.", ".isra.", ".part.", ".lto_priv.",
                                           ".llvm."};
    size_t length = strlen(wanted);
    if (strncmp(name, wanted, length) != 0 || strstr(name + length, ".cold"))
        return false;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_starts_with(name + length, suffixes[i]))
            return true;
    return false;
}

static bool goes_by(const char *name, const char *wanted, const char *word)
{
    if (same_but_for_version(name, wanted) || is_clone_of(name, wanted))
        return true;
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || !strstr(name, word))
        return false;
    AUTO_FREE char *full = demangle(name);
    AUTO_FREE char *brief = demangle_without_parameters(name);
    /* The cold part of a function is not a way into it. */
    return !strcmp(full, wanted) || (!strcmp(brief, wanted) && !strstr(name, ".cold"));
}

static void add_once(symbol_vector *found, size_t first, const struct symbol *symbol)
{
    for (size_t i = first; i < found->count; i++)
        if (found->items[i].address == symbol->address)
            return;
    vector_push(found, *symbol);
}

void binary_find_functions(struct binary *binary, const char *name, symbol_vector *found)
{
    size_t first = found->count;
    AUTO_FREE char *word = telling_word(name);
    if (strstr(name, "@plt")) {
        vector_for_each(stub, stubs_of(binary))
            if (goes_by(stub->name, name, ""))
                add_once(found, first, stub);
        return;
    }
    AUTO(vector_deinit) defined_symbol_vector all = {0};
    symbol_sources_read(binary, tables_of(binary)->mini, SYMBOLS_OF_CODE, &all);
    vector_for_each(defined, &all)
        if (goes_by(defined->symbol.name, name, word))
            add_once(found, first, &defined->symbol);
}

void binary_match_functions(struct binary *binary, const char *glob, symbol_vector *found)
{
    AUTO(vector_deinit) defined_symbol_vector all = {0};
    if (strpbrk(glob, "*?["))
        symbol_sources_read(binary, tables_of(binary)->mini, SYMBOLS_OF_CODE, &all);
    vector_for_each(defined, &all) {
        const char *name = defined->symbol.name;
        AUTO_FREE char *brief = demangle_without_parameters(name);
        if (defined->typed && !strstr(name, ".cold") &&
            (!fnmatch(glob, name, 0) || !fnmatch(glob, brief, 0)))
            vector_push(found, defined->symbol);
    }
}

bool binary_find_symbol(struct binary *binary, const char *name, struct symbol *symbol)
{
    AUTO(vector_deinit) defined_symbol_vector all = {0};
    symbol_sources_read(binary, tables_of(binary)->mini, SYMBOLS_OF_CODE | SYMBOLS_OF_DATA, &all);
    const struct defined_symbol *best = NULL;
    vector_for_each(defined, &all)
        if (same_but_for_version(defined->symbol.name, name) &&
            (!best || defined_symbol_rank(defined, best) < 0))
            best = defined;
    if (best)
        *symbol = best->symbol;
    return best;
}

bool binary_find_own_symbol(struct binary *binary, const char *name, struct symbol *symbol)
{
    static const uint32_t types[] = {SHT_DYNSYM, SHT_SYMTAB};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct elf_symbol_table table = elf_symbol_table_open(binary, types[i]);
        for (size_t j = 0; j < table.count; j++) {
            struct elf_symbol row = elf_symbol_table_row(&table, j);
            if (row.section == SHN_UNDEF || strcmp(row.name, name) != 0)
                continue;
            *symbol =
                (struct symbol){row.name, row.value, row.size, .is_data = row.type == STT_OBJECT};
            return true;
        }
    }
    return false;
}

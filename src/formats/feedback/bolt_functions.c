#include "formats/feedback/bolt_functions.h"

#include "base/map.h"
#include "base/sorted.h"
#include "binary/elf/elf_symbols.h"
#include "binary/symbols/symbols.h"
#include <elf.h>
#include <string.h>

struct numbered_symbol {
    struct elf_symbol symbol;
    size_t row;
};

/* The order in which BOLT numbers them. The first function at an address stands for its aliases. */
static int compare_symbols(const void *first, const void *second)
{
    const struct numbered_symbol *a = first, *b = second;
    return COMPARE(a->symbol.value, b->symbol.value) ?: COMPARE(a->row, b->row);
}

static void add_function(bolt_function_vector *functions, struct bolt_function function)
{
    struct bolt_function *last = functions->count ? vector_last(functions) : NULL;
    if (last &&
        (function.address == last->address || function.address - last->address < last->size))
        return;
    vector_push(functions, function);
}

void bolt_functions_list(struct binary *binary, bolt_function_vector *functions)
{
    struct elf_symbol_table table = elf_symbol_table_open(binary, SHT_SYMTAB);
    AUTO(vector_deinit) VECTOR(struct numbered_symbol) symbols = {0};
    for (size_t row = 0; row < table.count; row++) {
        struct elf_symbol symbol = elf_symbol_table_row(&table, row);
        if (symbol.value && symbol.section != SHN_UNDEF && symbol.type != STT_FILE && *symbol.name)
            vector_push(&symbols, (struct numbered_symbol){symbol, row});
    }
    vector_sort(&symbols, compare_symbols);

    AUTO(map_deinit) struct map locals = {0}; /* how many have had each name, variables too */
    vector_for_each(each, &symbols) {
        const struct elf_symbol *symbol = &each->symbol;
        struct bolt_function function = {symbol->value, symbol->size, symbol->name};
        if (symbol->binding == STB_LOCAL)
            function.number =
                (uint32_t)++map_at(&locals, hash_bytes(symbol->name, strlen(symbol->name)))->value;
        if (symbol->type != STT_FUNC)
            continue;
        const struct symbol *sized =
            symbol->size ? NULL : binary_function_at(binary, symbol->value);
        if (sized && sized->address == symbol->value)
            function.size = sized->size;
        add_function(functions, function);
    }
}

const struct bolt_function *bolt_function_at(const bolt_function_vector *functions,
                                             uint64_t address)
{
    size_t below = COUNT_AT_OR_BELOW(functions, address, address);
    const struct bolt_function *function = below ? &functions->items[below - 1] : NULL;
    return function && address - function->address < function->size ? function : NULL;
}

#include "capture/trace/timed_symbols.h"

#include "base/memory.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/symbols.h"
#include "recording/naming/module_binary.h"
#include <string.h>

struct timed_symbols {
    struct session *session;
    struct map modules; /* -> timed_symbol_vector */
    bool *found;        /* for each name */
};

struct timed_symbols *timed_symbols_create(struct session *session)
{
    size_t count = session->request->timed.count;
    if (!count)
        return NULL;
    struct timed_symbols *symbols = MEMORY_NEW(struct timed_symbols);
    *symbols = (struct timed_symbols){session, .found = memory_allocate(count, sizeof(bool))};
    return symbols;
}

void timed_symbols_destroy(struct timed_symbols *symbols)
{
    if (!symbols)
        return;
    map_for_each(entry, &symbols->modules) {
        vector_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&symbols->modules);
    free(symbols->found);
    free(symbols);
}

static struct binary *binary_of(const struct timed_symbols *symbols, module_id module)
{
    struct binary *binary;
    const struct session *session = symbols->session;
    return error_discard(module_open_binary(session->recording, session->binaries, module, &binary))
               ? NULL
               : binary;
}

/* A function calls its own split-off part, which is not another call of it. */
static bool is_part_of_another(const struct symbol *symbol, const symbol_vector *found)
{
    struct name_stem stem = demangle_stem(symbol->name);
    if (stem.copy != COPY_PART)
        return false;
    vector_for_each(other, found)
        if (strlen(other->name) == stem.length && !strncmp(other->name, symbol->name, stem.length))
            return true;
    return false;
}

static void search_module(struct timed_symbols *symbols, module_id module, struct binary *binary,
                          timed_symbol_vector *timed)
{
    const string_vector *names = &symbols->session->request->timed;
    AUTO(map_deinit) struct map seen = {0};
    for (size_t name = 0; name < names->count; name++) {
        AUTO(vector_deinit) symbol_vector found = {0};
        binary_find_functions(binary, names->items[name], &found);
        if (!found.count)
            binary_match_functions(binary, names->items[name], &found);
        vector_for_each(symbol, &found) {
            /* The symbol of an IFUNC is its resolver, which is not what a user means. */
            if (symbol->indirect || is_part_of_another(symbol, &found))
                continue;
            symbols->found[name] = true;
            bool is_clone = demangle_stem(symbol->name).copy != COPY_ORIGINAL;
            if (!map_at(&seen, symbol->address)->value++)
                vector_push(timed,
                            (struct timed_symbol){symbols, module, symbol->address, is_clone});
        }
    }
}

timed_symbol_vector *timed_symbols_of(struct timed_symbols *symbols, module_id module)
{
    timed_symbol_vector *timed = map_pointer(&symbols->modules, module);
    if (timed)
        return timed;
    timed = map_add(&symbols->modules, module)->pointer = MEMORY_NEW(timed_symbol_vector);
    struct binary *binary = binary_of(symbols, module);
    if (binary)
        search_module(symbols, module, binary, timed);
    return timed;
}

void timed_symbol_describe(struct timed_symbol *symbol)
{
    if (symbol->row)
        return;
    const struct session *session = symbol->owner->session;
    struct timed_function row = {symbol->module, symbol->address, .has_more_arguments = true};
    if (!session->request->no_arguments) {
        AUTO(signature_deinit) struct signature signature = {0};
        struct binary *binary = binary_of(symbol->owner, symbol->module);
        bool is_typed = binary && !symbol->is_clone &&
                        binary_find_signature(binary, symbol->address, &signature);
        row.has_more_arguments = false;
        argument_places_find(is_typed ? &signature : NULL, session->recording, &row,
                             &symbol->places);
    }
    symbol->row = (uint32_t)session->recording->trace.timed_functions.count;
    vector_push(&session->recording->trace.timed_functions, row);
}

struct error *timed_symbols_check(const struct timed_symbols *symbols)
{
    const string_vector *names = &symbols->session->request->timed;
    for (size_t i = 0; i < names->count; i++)
        if (!symbols->found[i])
            return error_remedy(
                error_create("--timed %s: none of the code that ran has such a function",
                             names->items[i]),
                "check the spelling; a function that is always inlined or is stripped has no "
                "symbol, and one that the loader picks by CPU goes by NAME@plt");
    return NULL;
}

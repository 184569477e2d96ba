#include "recording/trace/region.h"

#include "base/memory.h"
#include "binary/symbols/symbols.h"
#include "recording/naming/module_binary.h"

struct region_function {
    module_id module;
    struct address_range range;
    size_t name; /* its index among the names */
    bool ran;
};

struct region {
    struct recording *recording;
    struct binaries *binaries;
    const string_vector *names;
    struct map searched_modules;
    VECTOR(struct region_function) functions;
};

struct region *region_create(struct recording *recording, struct binaries *binaries,
                             const string_vector *names)
{
    if (!names->count)
        return NULL;
    struct region *region = MEMORY_NEW(struct region);
    *region = (struct region){recording, binaries, names};
    return region;
}

void region_destroy(struct region *region)
{
    if (!region)
        return;
    map_deinit(&region->searched_modules);
    vector_deinit(&region->functions);
    free(region);
}

static void search_module(struct region *region, module_id module)
{
    map_add(&region->searched_modules, module);
    struct binary *binary;
    if (error_discard(module_open_binary(region->recording, region->binaries, module, &binary)))
        return;
    for (size_t name = 0; name < region->names->count; name++) {
        AUTO(vector_deinit) symbol_vector symbols = {0};
        binary_find_functions(binary, region->names->items[name], &symbols);
        vector_for_each(symbol, &symbols) {
            struct address_range range = {symbol->address, symbol->address + MAX(symbol->size, 1)};
            /* The symbol of an IFUNC is its resolver, which is not what a user means. */
            if (!symbol->indirect)
                vector_push(&region->functions, (struct region_function){module, range, name});
        }
    }
}

static bool function_covers(const struct region_function *function, module_id module,
                            uint64_t address)
{
    return function->module == module && address >= function->range.start &&
           address < function->range.end;
}

bool region_holds(struct region *region, module_id module, uint64_t address)
{
    if (module && !map_find(&region->searched_modules, module))
        search_module(region, module);
    vector_for_each(function, &region->functions)
        if (function_covers(function, module, address))
            return true;
    return false;
}

void region_note_entry(struct region *region, module_id module, uint64_t address)
{
    vector_for_each(function, &region->functions)
        function->ran |= function_covers(function, module, address);
}

struct error *region_check(struct region *region)
{
    bool any_ran = false;
    for (size_t i = 0; i < region->names->count; i++) {
        bool found = false;
        vector_for_each(function, &region->functions) {
            found |= function->name == i;
            any_ran |= function->ran;
        }
        if (!found)
            return error_remedy(
                error_create("--inside %s: none of the code that ran has such a function",
                             region->names->items[i]),
                "check the spelling; a function that is inlined or stripped has no symbol, and one "
                "that the loader picks by CPU goes by NAME@plt");
    }
    if (any_ran)
        return NULL;
    return error_remedy(error_create("nothing was traced: %s never ran",
                                     region->names->count == 1 ? region->names->items[0]
                                                               : "the functions of --inside"),
                        "if the compiler inlined its calls, mark it __attribute__((noinline))");
}

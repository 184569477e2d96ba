/* Turns what a source says about an address into rows of the recording. */
#include "recording/naming/namer.h"

#include "base/memory.h"
#include "base/text.h"
#include "binary/dwarf/eh_frame.h"
#include "binary/jit/jit.h"
#include "binary/kernel/kernel.h"
#include "binary/source/source.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/symbols.h"
#include "recording/model/lookup.h"
#include <inttypes.h>
#include <string.h>

/* For a module whose addresses are offsets in its file. */
static bool find_offset_shift(struct namer *namer, uint64_t offset)
{
    vector_for_each(segment, &binary_info(namer->binary)->segments) {
        if (segment->executable && binary_has_code(namer->binary) &&
            offset - segment->file_offset < segment->file_size) {
            namer->shift = segment->address - segment->file_offset;
            namer->shifted = (struct address_range){segment->file_offset,
                                                    segment->file_offset + segment->file_size};
            return true;
        }
    }
    vector_for_each(mapping, &namer->recording->mappings) {
        uint64_t size = mapping->end - mapping->start;
        if (mapping->module == namer->module && offset - mapping->file_offset < size) {
            namer->shift = mapping->start - mapping->file_offset -
                           binary_mapping_bias(namer->binary, mapping->start, mapping->end,
                                               mapping->file_offset);
            namer->shifted =
                (struct address_range){mapping->file_offset, mapping->file_offset + size};
            return true;
        }
    }
    return false;
}

static string_id file_id(struct namer *namer, const struct source_file *file)
{
    if (!file)
        return 0;
    struct map_entry *known = map_at(&namer->ids, (uintptr_t)file);
    if (!known->value)
        known->value = recording_intern_string(namer->recording, file->path);
    return (string_id)known->value;
}

/* liblzma.so.5 rather than liblzma.so.5.4.1. */
static const char *short_module_name(const struct namer *namer)
{
    const char *name = lookup_module_name(namer->recording, namer->module);
    const char *soname = namer->binary ? binary_soname(namer->binary) : "";
    return *soname && text_starts_with(name, soname) ? soname : name;
}

/* What is known of one copy of a function. Without a name, it goes by module and address. */
struct function_facts {
    const char *name;
    struct address_range range;           /* empty for an inlined copy */
    const struct source_function *source; /* or NULL */
    const char *symbol_file;              /* or NULL */
};

/* The symbol of a copy may be an alias, or have what GCC leaves out of an inlined copy's name. So
 * that all copies are known as one, each keeps the name in the debug information too. */
static void add_source(struct namer *namer, const struct function_facts *facts,
                       struct function *function)
{
    const struct source_function *source = facts->source;
    function->file = file_id(namer, source->file);
    function->line = source->line;
    if (!source->line || !*source->name || !*facts->name)
        return;
    function->flags |= source->is_local ? FUNCTION_LOCAL : FUNCTION_GLOBAL;
    if (!source->source_name && strcmp(source->name, facts->name) == 0)
        return;
    AUTO_FREE char *name =
        source->source_name ? string_copy(source->source_name) : demangle(source->name);
    string_id id = recording_intern_string(namer->recording, name);
    function->source_name = id == function->name ? 0 : id;
}

static char *readable_name(const struct namer *namer, const struct function_facts *facts,
                           uint64_t address)
{
    if (!*facts->name)
        return string_format("%s+0x%" PRIx64, short_module_name(namer), address);
    const struct source_function *source = facts->source;
    bool is_bare = source && facts->name == source->name && !demangle_rust_hash(facts->name);
    return is_bare && source->source_name ? string_copy(source->source_name)
                                          : demangle(facts->name);
}

static function_id add_function(struct namer *namer, struct function_facts facts)
{
    struct recording *recording = namer->recording;
    struct function function = {.module = namer->module};
    if (facts.range.end) {
        function.address = facts.range.start - namer->shift;
        function.size = facts.range.end - facts.range.start;
    }
    const char *name = facts.name;
    AUTO_FREE char *readable = readable_name(namer, &facts, function.address);
    function.name = recording_intern_string(recording, readable);
    if (!*name)
        function.flags = FUNCTION_NO_SYMBOL;
    else if (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') && strcmp(name, readable) != 0)
        function.linkage_name = recording_intern_string(recording, name);
    if (facts.source)
        add_source(namer, &facts, &function);
    else
        function.file = recording_intern_string(recording, facts.symbol_file);
    return recording_intern_function(recording, &function);
}

/* add_function(), but once for each `key`, since demangling is slow. */
static function_id function_for(struct namer *namer, const void *key, struct function_facts facts)
{
    function_id id = (function_id)map_value(&namer->ids, (uintptr_t)key);
    if (!id) {
        id = add_function(namer, facts);
        map_add(&namer->ids, (uintptr_t)key)->value = id;
    }
    return id;
}

static struct function_facts facts_of_symbol(const struct symbol *symbol,
                                             const struct source_function *source)
{
    return (struct function_facts){
        symbol->name, {symbol->address, symbol->address + symbol->size}, source, symbol->file};
}

/* The function that holds the machine code, preferably by symbol. None if nothing bounds it. */
static function_id outer_function(struct namer *namer, uint64_t address,
                                  const struct source_place *place, struct address_range *extent)
{
    const struct source_function *source =
        place->depth ? place->frames[place->depth - 1].function : NULL;
    const struct symbol *symbol = binary_function_over(namer->binary, address, extent);
    if (symbol)
        return function_for(namer, symbol, facts_of_symbol(symbol, source));

    struct address_range bounds;
    bool bounded = binary_frame_bounds(namer->binary, address, &bounds);
    address_range_narrow(extent, bounds.start, bounds.end);
    struct function_facts facts = {source ? source->name : "", .source = source};
    if (bounded || !*facts.name)
        facts.range = bounded ? bounds : *extent;
    return bounded || place->depth ? add_function(namer, facts) : 0;
}

static frame_id binary_frame_at(struct namer *namer, uint64_t address, struct address_range *extent)
{
    struct source_place place;
    place.depth = 0;
    if (!binaries_options(namer->binaries)->symbols_only) {
        binary_source_at(namer->binary, address, &place);
        address_range_narrow(extent, place.extent.start, place.extent.end);
    }
    struct frame frame = {.function = outer_function(namer, address, &place, extent)};
    if (!frame.function || !place.depth)
        return frame.function ? recording_intern_frame(namer->recording, &frame) : 0;
    for (size_t i = place.depth; i--;) {
        const struct source_frame *source = &place.frames[i];
        if (frame.inlined_into)
            frame.function = function_for(
                namer, source->function,
                (struct function_facts){source->function->name, .source = source->function});
        frame.file = file_id(namer, source->file);
        frame.line = source->line;
        frame.inlined_into = recording_intern_frame(namer->recording, &frame);
    }
    return frame.inlined_into;
}

static frame_id kernel_frame_at(struct namer *namer, uint64_t address, struct address_range *extent)
{
    struct symbol symbol = {0};
    if (kernel_symbols_are_stale(namer->kernel, address))
        namer->kernel = binaries_reread_kernel(namer->binaries);
    if (!kernel_symbols_find(namer->kernel, address, &symbol)) {
        address_range_narrow(extent, address, address + 1);
        return 0;
    }
    address_range_narrow(extent, symbol.address, symbol.address + symbol.size);
    struct frame frame = {.function = add_function(namer, facts_of_symbol(&symbol, NULL))};
    return recording_intern_frame(namer->recording, &frame);
}

frame_id namer_jit_frame(struct recording *recording, module_id module,
                         const struct jit_table *table, const struct jit_entry *entry,
                         uint64_t address)
{
    struct namer namer = {.recording = recording, .module = module};
    struct function_facts facts = {jit_table_text(table, entry->name),
                                   {entry->address, entry->address + entry->size}};
    struct frame frame = {.function = add_function(&namer, facts)};
    const struct jit_line *line = jit_table_line(table, entry, address);
    if (line) {
        frame.file = recording_intern_string(recording, jit_table_text(table, line->file));
        frame.line = line->line;
    }
    return recording_intern_frame(recording, &frame);
}

frame_id namer_frame_at(struct namer *namer, uint64_t address, struct address_range *extent)
{
    *extent = (struct address_range){address, address + 1};
    if (namer->jit) { /* its entries overlap, so the answer holds for this address alone */
        struct jit_entry entry;
        return jit_table_resolve(namer->jit, address, &entry)
                   ? namer_jit_frame(namer->recording, namer->module, namer->jit, &entry, address)
                   : 0;
    }
    if ((address < namer->shifted.start || address >= namer->shifted.end) &&
        (!namer->binary || !find_offset_shift(namer, address)))
        return 0;

    uint64_t moved = address + namer->shift;
    struct address_range holds = {0, UINT64_MAX};
    frame_id frame = (namer->binary ? binary_frame_at : kernel_frame_at)(namer, moved, &holds);
    if (holds.start <= moved && moved < holds.end) { /* unless the file's tables are out of order */
        extent->start = address - MIN(moved - holds.start, address - namer->shifted.start);
        extent->end = address + MIN(holds.end - moved, namer->shifted.end - address);
    }
    return frame;
}

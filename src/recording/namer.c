#include "recording/namer.h"

#include "base/memory.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/jit.h"
#include "binary/kernel.h"
#include "binary/source.h"
#include "recording/lookup.h"
#include "recording/module_binary.h"
#include "recording/naming.h"
#include <inttypes.h>
#include <string.h>

/* The kernel is moved at boot by a multiple of this. */
#define KERNEL_ALIGNMENT (UINT64_C(2) << 20)

static const struct module *module_row(const struct namer *namer)
{
    return &namer->recording->modules.items[namer->module];
}

static bool is_from_this_boot(const struct recording *recording)
{
    AUTO_FREE char *boot_id = kernel_boot_id();
    return boot_id && !strcmp(boot_id, recording_string(recording, recording->info.boot_id));
}

/* Sets the shift, given where a copy of the recorded kernel has its first instruction. */
static bool find_kernel_shift(struct namer *namer, uint64_t text)
{
    uint64_t best = UINT64_MAX;
    vector_for_each(mapping, &namer->recording->mappings) {
        uint64_t shift = text - (mapping->start - mapping->bias), distance = MIN(shift, -shift);
        if (mapping->module == namer->module && mapping->start != UINT64_C(1) << 63 &&
            shift % KERNEL_ALIGNMENT == 0 && distance < best) {
            namer->shift = shift;
            best = distance;
        }
    }
    return text && best != UINT64_MAX;
}

static bool open_running_kernel(struct namer *namer)
{
    if (!is_from_this_boot(namer->recording)) {
        AUTO_FREE char *build_id = kernel_build_id(NULL);
        if (!build_id ||
            strcmp(build_id, recording_string(namer->recording, module_row(namer)->build_id)) !=
                0 ||
            !find_kernel_shift(namer, kernel_text_address()))
            return false;
        /* Modules and BPF programs lie elsewhere at each boot. */
        uint64_t end = kernel_symbols_text_end(binaries_kernel(namer->binaries));
        namer->shifted =
            (struct address_range){kernel_text_address() - namer->shift, end - namer->shift};
    }
    namer->kernel = binaries_kernel(namer->binaries);
    return kernel_symbols_exist(namer->kernel);
}

static bool open_kernel_image(struct namer *namer)
{
    struct binary *image = NULL;
    struct symbol text;
    namer->shifted = (struct address_range){0, UINT64_MAX};
    if (!module_row(namer)->build_id ||
        error_discard(module_open_binary(namer->recording, namer->binaries, namer->module, &image)))
        return false;
    if ((binary_find_symbol(image, "_stext", &text) && find_kernel_shift(namer, text.address)) ||
        (binary_find_symbol(image, "_text", &text) && find_kernel_shift(namer, text.address)))
        namer->binary = image;
    return namer->binary;
}

/* An image has lines but is slow to read, so it comes first only where the user gave files. */
static struct error *open_kernel(struct namer *namer)
{
    const struct binaries_options *options = binaries_options(namer->binaries);
    bool files_given = options->symbol_directories.count || options->images.count;
    if ((files_given && open_kernel_image(namer)) || open_running_kernel(namer))
        return NULL;
    bool hidden = namer->kernel;
    namer->kernel = NULL;
    if (!files_given && !hidden && open_kernel_image(namer))
        return NULL;
    if (hidden)
        return error_remedy(error_create("/proc/kallsyms hides its addresses from this user"),
                            "run as root, or set kernel.kptr_restrict=0");
    return error_remedy(error_create("the running kernel is not the one that was recorded"),
                        "give the folder of its vmlinux with --symbols");
}

static struct error *open_jit(struct namer *namer)
{
    struct jit_registry *registry = binaries_jits(namer->binaries);
    uint64_t key = module_jit_key(namer->recording, namer->module);
    uint32_t pid = (uint32_t)module_row(namer)->file_size;
    struct jit *jit = jit_registry_find(registry, key);
    if (!jit) {
        jit = jit_registry_add(registry, key);
        vector_for_each(folder, &binaries_options(namer->binaries)->symbol_directories)
            jit_read_folder(jit, *folder, pid, true);
        if (!jit_read_until(jit, 0)->entries.count && is_from_this_boot(namer->recording))
            jit_read_folder(jit, "/tmp", pid, false);
    }
    namer->jit = jit_read_until(jit, UINT64_MAX);
    if (namer->jit->full)
        recording_add_note(namer->recording,
                           "a JIT named more code than footfall keeps; the rest has no names");
    if (namer->jit->entries.count)
        return NULL;
    return error_remedy(error_create("no perf-PID.map or jitdump file was found"),
                        "run node with --perf-basic-prof, or java with "
                        "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit");
}

void namer_prefetch_kernel(const struct recording *recording, struct binaries *binaries)
{
    if (is_from_this_boot(recording))
        binaries_prefetch_kernel(binaries);
}

struct error *namer_open(struct namer *namer)
{
    const struct module *module = module_row(namer);
    if (!(module->flags & MODULE_FILE_OFFSETS) || module->kind != MODULE_FILE)
        namer->shifted.end = UINT64_MAX;
    if (module->kind == MODULE_KERNEL)
        return open_kernel(namer);
    if (module->kind == MODULE_ANONYMOUS)
        return open_jit(namer);
    return module_open_binary(namer->recording, namer->binaries, namer->module, &namer->binary);
}

void namer_deinit(struct namer *namer)
{
    for (char *text = NULL; namer->binary && (text = binary_take_warning(namer->binary));
         free(text))
        recording_add_note(namer->recording, "%s", text);
    map_deinit(&namer->ids);
}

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

/* Without a name, a function is called by its module and address. */
static function_id add_function(struct namer *namer, const char *name,
                                const struct source_function *source, struct address_range range)
{
    struct recording *recording = namer->recording;
    struct function function = {.module = namer->module};
    if (range.end) {
        function.address = range.start - namer->shift;
        function.size = range.end - range.start;
    }
    AUTO_FREE char *readable =
        *name ? demangle(name)
              : string_format("%s+0x%" PRIx64, lookup_module_name(recording, namer->module),
                              function.address);
    function.name = recording_intern_string(recording, readable);
    if (!*name)
        function.flags = FUNCTION_NO_SYMBOL;
    else if (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') && strcmp(name, readable) != 0)
        function.linkage_name = recording_intern_string(recording, name);
    if (source) {
        function.file = file_id(namer, source->file);
        function.line = source->line;
    }
    return recording_intern_function(recording, &function);
}

/* add_function(), but once for each `key`, since demangling is slow. */
static function_id function_for(struct namer *namer, const void *key, const char *name,
                                const struct source_function *source, struct address_range range)
{
    function_id id = (function_id)map_value(&namer->ids, (uintptr_t)key);
    if (!id) {
        id = add_function(namer, name, source, range);
        map_add(&namer->ids, (uintptr_t)key)->value = id;
    }
    return id;
}

static struct address_range range_of(const struct symbol *symbol)
{
    return (struct address_range){symbol->address, symbol->address + symbol->size};
}

/* The function that the machine code belongs to, by symbol for choice. None if nothing bounds it.
 */
static function_id outer_function(struct namer *namer, uint64_t address,
                                  const struct source_place *place, struct address_range *extent)
{
    const struct source_function *source =
        place->depth ? place->frames[place->depth - 1].function : NULL;
    const struct symbol *symbol = binary_function_over(namer->binary, address, extent);
    if (symbol)
        return function_for(namer, symbol, symbol->name, source, range_of(symbol));

    struct address_range bounds;
    bool bounded = binary_frame_bounds(namer->binary, address, &bounds);
    address_range_narrow(extent, bounds.start, bounds.end);
    if (source && *source->name)
        return add_function(namer, source->name, source,
                            bounded ? bounds : (struct address_range){0});
    return bounded || place->depth ? add_function(namer, "", source, bounded ? bounds : *extent)
                                   : 0;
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
            frame.function = function_for(namer, source->function, source->function->name,
                                          source->function, (struct address_range){0});
        frame.file = file_id(namer, source->file);
        frame.line = source->line;
        frame.inlined_into = recording_intern_frame(namer->recording, &frame);
    }
    return frame.inlined_into;
}

static frame_id kernel_frame_at(struct namer *namer, uint64_t address, struct address_range *extent)
{
    struct symbol symbol;
    if (!kernel_symbols_find(namer->kernel, address, &symbol)) {
        address_range_narrow(extent, address, address + 1);
        return 0;
    }
    address_range_narrow(extent, symbol.address, symbol.address + symbol.size);
    struct frame frame = {.function = add_function(namer, symbol.name, NULL, range_of(&symbol))};
    return recording_intern_frame(namer->recording, &frame);
}

frame_id naming_jit_frame(struct recording *recording, module_id module,
                          const struct jit_table *table, const struct jit_entry *entry,
                          uint64_t address)
{
    struct namer namer = {.recording = recording, .module = module};
    struct frame frame = {
        .function =
            add_function(&namer, jit_table_text(table, entry->name), NULL,
                         (struct address_range){entry->address, entry->address + entry->size})};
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
        const struct jit_entry *entry = jit_table_find(namer->jit, address, 0).first;
        return entry ? naming_jit_frame(namer->recording, namer->module, namer->jit, entry, address)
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

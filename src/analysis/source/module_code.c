#include "analysis/source/module_code.h"

#include "base/memory.h"
#include "binary/dwarf/eh_frame.h"
#include "binary/kernel/kernel.h"
#include "binary/kernel/kernel_memory.h"
#include "binary/source/map_builder.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/symbols.h"
#include "recording/model/lookup.h"
#include "recording/naming/module_binary.h"
#include <inttypes.h>
#include <string.h>

enum {
    LARGEST_FUNCTION = 16 << 20
};

static void keep_problem(struct module_code *code, struct error *error)
{
    if (error && !code->problem)
        code->problem = TAKE(error->message);
    error_destroy(error);
}

/* How far the running kernel is from the module's addresses. False unless it is the very boot that
 * was recorded. */
static bool running_kernel_bias(const struct module_code *code, uint64_t address, uint64_t *bias)
{
    struct recording *recording = code->subject->recording;
    if (recording->modules.items[code->module].kind != MODULE_KERNEL)
        return false;
    AUTO_FREE char *boot_id = kernel_boot_id();
    const struct mapping *mapping = lookup_mapping(recording, 0, 0, code->module, address);
    *bias = mapping ? mapping->bias : 0;
    return boot_id && strcmp(boot_id, recording_string(recording, recording->info.boot_id)) == 0;
}

void module_code_init(struct module_code *code, const struct subject *subject, module_id module)
{
    *code = (struct module_code){.subject = subject, .module = module};
    const struct module *row = &subject->recording->modules.items[module];
    if (!module || row->kind == MODULE_ANONYMOUS)
        return;
    struct error *error =
        module_open_binary(subject->recording, subject->binaries, module, &code->binary);
    if (error)
        code->binary = NULL;
    if (row->kind == MODULE_KERNEL)
        error_destroy(error); /* the running kernel may do instead */
    else
        keep_problem(code, error);
}

void module_code_deinit(struct module_code *code)
{
    free(TAKE(code->problem));
}

static bool read_code(struct module_code *code, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct recording *recording = code->subject->recording;
    /* The kernel patches itself as it boots, so its memory is truer than its file. */
    uint64_t bias;
    struct error *error = NULL;
    if (running_kernel_bias(code, address, &bias) &&
        !(error = kernel_memory_read(address + bias, bytes, size)))
        return true;
    size_t available = 0;
    const uint8_t *found = code->binary ? binary_bytes_at(code->binary, address, &available) : NULL;
    if (found && available >= size) {
        memcpy(bytes, found, size);
        error_destroy(error);
        return true;
    }
    if (recording->modules.items[code->module].kind == MODULE_KERNEL)
        keep_problem(code,
                     error_create("%s; give its vmlinux with --image",
                                  error ? error->message : "the recorded kernel is not running"));
    else
        keep_problem(code, error_create("no file holds the code at 0x%" PRIx64, address));
    error_destroy(error);
    return false;
}

static void add_run(struct module_code *code, const struct code_run *run, disassembly *instructions,
                    struct buffer *bytes)
{
    keep_problem(code, disassemble(run, instructions));
    buffer_append(bytes, run->bytes, run->size);
}

static void add_traced_runs(struct module_code *code, struct code_run whole,
                            struct heat_range points, disassembly *instructions,
                            struct buffer *bytes)
{
    struct code_run run = {0};
    for (size_t i = 0; i < points.count; i++) {
        const struct heat_point *point = &points.items[i];
        if (!point->bytes || point->address < run.address + run.size)
            continue;
        if (point->address > run.address + run.size || !run.size) {
            add_run(code, &run, instructions, bytes);
            run = (struct code_run){point->isa, whole.big_endian, point->address,
                                    whole.bytes + (point->address - whole.address)};
        }
        run.size += point->length;
    }
    add_run(code, &run, instructions, bytes);
}

void module_code_disassemble(struct module_code *code, const struct heat *heat,
                             struct address_range range, disassembly *instructions,
                             struct buffer *bytes)
{
    const struct recording *recording = code->subject->recording;
    size_t size = MIN(range.end - range.start, LARGEST_FUNCTION);
    AUTO_FREE uint8_t *copy = memory_allocate(size + UINT8_MAX, 1);
    bool whole = read_code(code, range.start, copy, size);
    enum isa isa = recording->modules.items[code->module].isa;
    struct code_run run = {isa ? isa : recording->info.isa, recording->info.big_endian, range.start,
                           copy, size};
    if (code->binary)
        run.isa = binary_isa_at(code->binary, range.start);
    /* What really ran wins over the file, which the program may have patched. */
    struct heat_range points = heat_between(heat, code->module, range.start, range.start + size);
    for (size_t i = 0; i < points.count; i++) {
        if (!points.items[i].bytes)
            continue;
        memcpy(copy + (points.items[i].address - range.start), points.items[i].bytes,
               points.items[i].length);
        run.isa = points.items[i].isa;
    }
    if (whole)
        add_run(code, &run, instructions, bytes);
    else
        add_traced_runs(code, run, points, instructions, bytes);
}

static char *with_offset(const char *name, uint64_t offset)
{
    return offset ? string_format("%s+0x%" PRIx64, name, offset) : string_copy(name);
}

static bool find_symbol(struct module_code *code, uint64_t address, struct symbol *symbol)
{
    uint64_t bias;
    if (code->binary) {
        const struct symbol *found = binary_function_at(code->binary, address);
        found = found ? found : binary_data_at(code->binary, address);
        if (found)
            *symbol = *found;
        return found;
    }
    if (!running_kernel_bias(code, address, &bias) ||
        !kernel_symbols_find(binaries_kernel(code->subject->binaries), address + bias, symbol))
        return false;
    symbol->address -= bias;
    return true;
}

char *module_code_name(struct module_code *code, uint64_t address)
{
    struct recording *recording = code->subject->recording;
    struct symbol symbol;
    if (find_symbol(code, address, &symbol)) {
        AUTO_FREE char *name = demangle_without_parameters(symbol.name);
        return with_offset(name, address - symbol.address);
    }
    struct address_range bounds;
    if (code->binary && binary_frame_bounds(code->binary, address, &bounds)) {
        AUTO_FREE char *name = string_format(
            "%s+0x%" PRIx64, lookup_module_name(recording, code->module), bounds.start);
        return with_offset(name, address - bounds.start);
    }
    const struct span *span = lookup_span(recording, code->module, address);
    if (!span)
        return NULL;
    const struct function *function =
        lookup_function(recording, lookup_outermost(recording, span->frame));
    uint64_t offset = address - function->address;
    return with_offset(recording_string(recording, function->name),
                       offset < function->size ? offset : 0);
}

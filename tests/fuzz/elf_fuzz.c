/* An ELF file: its symbols, PLT, .eh_frame, DWARF and Go table. */
#include "binary/dwarf/signatures.h"
#include "binary/search/binaries.h"
#include "binary/source/map_builder.h"
#include "binary/source/source.h"
#include "binary/symbols/symbols.h"
#include "recording/naming/module_binary.h"
#include "recording/naming/naming.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
    ADDRESSES_PER_SEGMENT = 64,
    SIGNATURES_PER_UNIT = 8
};

static void list_units(struct binary *binary)
{
    for (size_t unit = 0; unit < binary_unit_count(binary); unit++) {
        size_t count = 0;
        binary_unit_files(binary, unit, &count);
        AUTO(source_unit_deinit) struct source_unit contents;
        binary_read_unit(binary, unit, &contents);
        for (size_t i = 0; i < MIN(contents.instances.count, SIGNATURES_PER_UNIT); i++) {
            AUTO(signature_deinit) struct signature signature = {0};
            binary_find_signature(binary, contents.instances.items[i].entry, &signature);
        }
    }
    AUTO(code_map_deinit) struct code_map map;
    map_builder_read(binary, true, NULL, NULL, &map);
}

static void name_addresses(struct binaries *binaries, struct binary *binary)
{
    AUTO(recording_cleanup) struct recording *recording = recording_create();
    module_id module = module_of_binary(recording, binary, "fuzzed");
    vector_for_each(segment, &binary_info(binary)->segments)
        for (uint64_t i = 0; i < ADDRESSES_PER_SEGMENT && segment->executable; i++)
            recording_intern_location(recording, module,
                                      segment->address +
                                          segment->memory_size / ADDRESSES_PER_SEGMENT * i,
                                      LOCATION_EXACT);
    naming_add_spans(recording, binaries, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    unsetenv("DEBUGINFOD_URLS");
    struct binaries *binaries = binaries_create(&(struct binaries_options){0});
    struct binary *binary = NULL;
    if (!error_discard(
            binaries_open_memory(binaries, "/nonexistent/fuzzed", bytes, size, &binary))) {
        AUTO(vector_deinit) symbol_vector found = {0};
        name_addresses(binaries, binary);
        list_units(binary);
        binary_find_functions(binary, "outer", &found);
        binary_data_at(binary, binary_mapping_bias(binary, 0x1000, 0x2000, 0));
    }
    binaries_destroy(binaries);
    return 0;
}

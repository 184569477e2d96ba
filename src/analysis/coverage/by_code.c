#include "analysis/coverage/by_code.h"

#include "arch/disassembly.h"
#include "binary/dwarf/eh_frame.h"
#include "binary/source/map_builder.h"
#include "binary/symbols/symbols.h"

static void count_function(struct binary *binary, const struct heat *heat,
                           struct address_range range, struct covered_module *module)
{
    struct code_run run = {.isa = binary_isa_at(binary, range.start), .address = range.start};
    run.bytes = binary_bytes_at(binary, range.start, &run.size);
    run.size = run.bytes ? MIN(run.size, range.end - range.start) : 0;
    struct heat_range points = heat_between(heat, 0, range.start, range.end);
    size_t next = 0;
    for (size_t offset = 0; offset < run.size;) {
        offset += code_run_decode(&run, offset).length;
        size_t first = next;
        while (next < points.count && points.items[next].address < range.start + offset)
            next++;
        module->instructions.run += next > first;
        module->instructions.all++;
    }
    module->functions.run += points.count > 0;
    module->functions.all += run.size > 0;
}

void binary_cover_code(struct binary *binary, const struct heat *heat,
                       struct covered_module *module)
{
    vector_for_each(segment, &binary_info(binary)->segments) {
        uint64_t end = segment->address + segment->file_size;
        for (uint64_t address = segment->address; segment->executable && address < end;) {
            struct address_range range = {address, end};
            const struct symbol *symbol = binary_function_over(binary, address, &range);
            bool is_function = symbol && !symbol->plt;
            struct address_range bounds;
            if (!symbol) {
                is_function = binary_frame_bounds(binary, address, &bounds);
                range.end = MIN(range.end, bounds.end);
            }
            range = (struct address_range){address, MAX(range.end, address + 1)};
            if (is_function)
                count_function(binary, heat, range, module);
            address = range.end;
        }
    }
}

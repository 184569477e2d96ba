#include "analysis/trace/trace_profile.h"

#include "recording/model/lookup.h"

void trace_sum_recorded(struct recording *recording, struct map *sums)
{
    map_for_each(entry, &recording->totals.self) {
        const struct trace_block *block = &recording->trace.blocks.items[entry->key];
        struct trace_code code = trace_block_code(recording, (block_id)entry->key);
        for (uint64_t i = 0, address = block->address; i < code.count;) {
            const struct span *span = lookup_span(recording, block->module, address);
            uint64_t end = span && span->frame ? span->start + span->size : 0, first = i;
            frame_id frame = end ? span->frame : lookup_address(recording, block->module, address);
            do
                address += code.lengths[i++];
            while (i < code.count && address < end);
            map_at(sums, frame)->value += (i - first) * entry->value;
        }
    }
}

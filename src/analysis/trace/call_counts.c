#include "analysis/trace/call_counts.h"

#include "analysis/trace/owner.h"
#include "analysis/trace/trace_counts.h"
#include "recording/model/lookup.h"

struct error *call_counts_collect(const struct subject *subject, struct map *calls)
{
    struct recording *recording = subject->recording;
    struct trace_counts_options options = {.filter = subject->filter,
                                           .progress = subject->progress};
    AUTO(trace_counts_deinit) struct trace_counts counts = {0};
    TRY(trace_counts_collect(recording, &options, &counts));
    vector_for_each(edge, &counts.edges) {
        function_id callee = edge->from ? trace_edge_callee(recording, edge->from, edge->to) : 0;
        if (!callee)
            continue;
        frame_id frame = lookup_address(recording, recording->trace.blocks.items[edge->from].module,
                                        trace_block_last_address(recording, edge->from));
        function_id caller = recording->frames.items[lookup_outermost(recording, frame)].function;
        map_at(calls, map_key(lookup_canonical(recording, caller), callee))->value += edge->count;
    }
    return NULL;
}

#include "analysis/latency/inlined_calls.h"

#include "analysis/trace/trace_counts.h"
#include "recording/model/lookup.h"

struct inlined_copy {
    function_id function;
    uint64_t address, runs;
};

struct copies {
    struct map places; /* a function and the frame that it is inlined into -> its index plus one */
    VECTOR(struct inlined_copy) all;
};

static function_id inlined_function(struct recording *recording, const struct map *functions,
                                    frame_id id)
{
    struct frame frame = recording->frames.items[id];
    function_id function = frame.inlined_into ? lookup_canonical(recording, frame.function) : 0;
    return map_find(functions, function) ? function : 0;
}

static void count_instruction(struct recording *recording, const struct map *functions,
                              frame_id frame, struct inlined_copy seen, struct copies *copies)
{
    for (; frame; frame = recording->frames.items[frame].inlined_into) {
        seen.function = inlined_function(recording, functions, frame);
        if (!seen.function)
            continue;
        struct map_entry *place = map_at(
            &copies->places, map_key(seen.function, recording->frames.items[frame].inlined_into));
        if (!place->value) {
            vector_push(&copies->all, (struct inlined_copy){.address = UINT64_MAX});
            place->value = copies->all.count;
        }
        struct inlined_copy *copy = &copies->all.items[place->value - 1];
        if (seen.address < copy->address)
            *copy = seen;
        else if (seen.address == copy->address)
            copy->runs += seen.runs;
    }
}

struct error *inlined_calls_count(const struct subject *subject, struct map *functions)
{
    struct recording *recording = subject->recording;
    frame_id frame = 1;
    while (frame < recording->frames.count && !inlined_function(recording, functions, frame))
        frame++;
    if (frame >= recording->frames.count)
        return NULL;
    struct filter filter = *subject->filter;
    filter.focus = filter.ignore = NULL;
    AUTO(trace_counts_deinit) struct trace_counts counts = {0};
    TRY(trace_counts_collect(recording,
                             &(struct trace_counts_options){&filter, .progress = subject->progress},
                             &counts));
    struct copies copies = {0};
    for (block_id id = 1; id < counts.blocks.count; id++) {
        struct trace_block block = recording->trace.blocks.items[id];
        struct trace_code code = trace_block_code(recording, id);
        struct inlined_copy seen = {0, block.address, counts.blocks.items[id].runs};
        for (size_t i = 0; seen.runs && i < code.count; seen.address += code.lengths[i++])
            count_instruction(recording, functions,
                              lookup_address(recording, block.module, seen.address), seen, &copies);
    }
    vector_for_each(copy, &copies.all)
        map_at(functions, copy->function)->value += copy->runs;
    map_deinit(&copies.places);
    vector_deinit(&copies.all);
    return NULL;
}

#include "analysis/trace/last_stack.h"

#include "analysis/trace/replay.h"

struct error *last_stack_find(struct recording *recording, const struct filter *filter,
                              thread_id thread, u32_vector *locations, bool *is_cut)
{
    struct filter times = {0};
    if (filter)
        times =
            (struct filter){.has_time = filter->has_time, .from = filter->from, .to = filter->to};
    struct replay *replay;
    TRY(replay_open(recording, &times, thread, NULL, &replay));
    replay_seek_tail(replay, 1);
    block_id last = 0;
    for (const struct replay_step *step; (step = replay_next(replay));)
        last = step->next ?: step->block;
    if (last) {
        const struct trace_block *block = &recording->trace.blocks.items[last];
        vector_push(locations, recording_intern_location(recording, block->module, block->address,
                                                         LOCATION_EXACT));
        struct replay_stack stack = replay_stack(replay);
        for (uint32_t depth = stack.depth; depth--;)
            vector_push(locations, replay_frame_location(recording, stack.frames[depth]));
        *is_cut = stack.cut;
    }
    return replay_close(replay);
}

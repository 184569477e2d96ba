#include "analysis/trace/stacks.h"

#include "base/memory.h"

void stacks_forget_others(struct stacks *stacks)
{
    map_for_each(entry, &stacks->others) {
        vector_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_clear(&stacks->others);
}

void stacks_deinit(struct stacks *stacks)
{
    stacks_forget_others(stacks);
    map_deinit(&stacks->others);
    vector_deinit(&stacks->frames);
}

static void switch_to(struct stacks *stacks, uint32_t context)
{
    u32_vector *holder = map_pointer(&stacks->others, context);
    if (holder)
        map_remove(&stacks->others, context);
    else
        holder = MEMORY_NEW(u32_vector);
    u32_vector frames = *holder;
    *holder = stacks->frames;
    if (holder->count) {
        map_at(&stacks->others, stacks->context)->pointer = holder;
    } else {
        vector_deinit(holder);
        free(holder);
    }
    stacks->frames = frames;
    stacks->context = context;
    stacks->kept = 0;
}

/* Frames that are in place already stay, as they do from one chunk to the next. */
static void replace_frames(struct stacks *stacks, struct cursor frames, uint32_t count)
{
    stacks_pop(stacks, (uint32_t)(stacks->frames.count - MIN(count, stacks->frames.count)));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t frame = (uint32_t)cursor_uleb(&frames);
        if (i < stacks->frames.count && stacks->frames.items[i] == frame)
            continue;
        stacks_pop(stacks, (uint32_t)(stacks->frames.count - i));
        stacks_push(stacks, frame);
    }
}

void stacks_edit(struct stacks *stacks, const struct stored_edit *edit)
{
    if (edit->switches && edit->context != stacks->context)
        switch_to(stacks, edit->context);
    if (edit->cut != stacks->cut)
        stacks->kept = 0;
    stacks->cut = edit->cut;
    if (edit->has_frames)
        replace_frames(stacks, edit->frames, edit->frame_count);
    stacks_pop(stacks, edit->pops);
    if (edit->push)
        stacks_push(stacks, edit->push);
}

struct trace_place frame_place(const struct recording *recording, uint32_t frame)
{
    const struct trace_block *block = &recording->trace.blocks.items[frame_block(frame)];
    struct trace_place place = {block->module, block->address, block->bias};
    if (!frame_is_interruption(frame))
        place.address += (uint64_t)trace_block_code(recording, frame_block(frame)).size - 1;
    return place;
}

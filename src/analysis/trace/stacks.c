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

void stacks_edit(struct stacks *stacks, const struct stored_edit *edit)
{
    if (edit->switches && edit->context != stacks->context)
        switch_to(stacks, edit->context);
    if (edit->cut != stacks->cut)
        stacks->kept = 0;
    stacks->cut = edit->cut;
    stacks_pop(stacks, edit->has_frames ? UINT32_MAX : edit->pops);
    struct cursor frames = edit->frames;
    for (uint32_t i = 0; i < edit->frame_count; i++)
        stacks_push(stacks, (uint32_t)cursor_uleb(&frames));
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

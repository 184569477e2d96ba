#include "recording/trace/stack_following.h"

void follow_seed(struct shadow_stack *shadow, const struct caller_frames *callers)
{
    for (size_t i = 0; i < callers->count; i++)
        shadow_stack_push(shadow, callers->frames[i]);
    shadow->current->cut = !callers->complete;
    shadow->began_inside = true;
}

static struct stack_edit push_handler(const struct route_table *table, struct shadow_stack *shadow,
                                      fork_id fork, const struct trace_arrival *arrival)
{
    const struct context *context = shadow->current;
    if (context->frames.count > STACK_DEPTH_LIMIT)
        return shadow_stack_lose_track(shadow);
    /* Without a stack pointer, just under the frame that was interrupted is the best guess. */
    uint32_t below = vector_last(&context->frames)->slot - 1;
    struct live_frame frame = {
        .frame = frame_of_interruption(table->forks.items[fork].block),
        .address = table->forks.items[fork].address,
        .slot = arrival->stack_pointer ? (uint32_t)arrival->stack_pointer + 8 : below,
        .outer = arrival->interrupted_stack_pointer
                     ? (uint32_t)arrival->interrupted_stack_pointer - 1
                     : below,
    };
    shadow_stack_push(shadow, frame);
    return (struct stack_edit){.push = frame.frame};
}

bool follow_arrival(const struct route_table *table, struct shadow_stack *shadow, fork_id fork,
                    const struct trace_arrival *arrival, struct stack_edit *edit)
{
    if (arrival->entry == ENTRY_HANDLER)
        *edit = push_handler(table, shadow, fork, arrival);
    else if (arrival->entry == ENTRY_SIGRETURN)
        *edit = shadow_stack_leave_handler(shadow, (uint32_t)arrival->stack_pointer);
    else if (arrival->entry == ENTRY_GAP)
        *edit = shadow_stack_lose_track(shadow);
    else
        return false;
    return true;
}

static bool transfer_kind_of(const struct block_shape *shape, enum transfer_kind *kind)
{
    *kind = shape->kind == INSTRUCTION_CALL     ? TRANSFER_CALL
            : shape->kind == INSTRUCTION_RETURN ? TRANSFER_RETURN
            : shape->kind == INSTRUCTION_JUMP   ? TRANSFER_JUMP
                                                : TRANSFER_EXCEPTION_RETURN;
    return trace_kind_branches(shape->kind) && (*kind != TRANSFER_JUMP || shape->indirect);
}

/* How many frames lie on top of the innermost activation of a function; 0 if it has none. */
static uint32_t frames_above(const struct route_table *table, const struct context *context,
                             uint32_t function)
{
    const struct live_frame *top = vector_last(&context->frames);
    for (uint32_t i = 0; i < MIN(context->frames.count - 1, (size_t)UNWOUND_BY_PATH_LIMIT); i++)
        if (table->shapes.items[frame_block((top - i)->frame)].function == function)
            return i + 1;
    return 0;
}

bool follow_leg(struct route_table *table, struct shadow_stack *shadow, struct route_run *run,
                uint32_t index, struct stack_edit *edit)
{
    struct trace_leg leg = trace_route_leg(table->legs.items, &run->route, index);
    const struct block_shape *shape = &table->shapes.items[leg.block];
    struct transfer transfer = {.block = leg.block, .after = shape->end, .thumb = shape->thumb};
    if (!leg.taken || !transfer_kind_of(shape, &transfer.kind))
        return false;
    const struct block_shape *target =
        &table->shapes.items[index + 1 == run->route.leg_count
                                 ? table->forks.items[run->next].block
                                 : table->legs.items[run->route.first_leg + index + 1].block];
    transfer.target = target->start;
    if (shape->function && lands_in_other_function(target, shape->function))
        transfer.frames_above_target = frames_above(table, shadow->current, target->function);
    if (transfer.kind == TRANSFER_CALL && table->stack_pointers && run->stack_pointers)
        transfer.stack_pointer = *run->stack_pointers++;
    else
        transfer.stack_pointer = vector_last(&shadow->current->frames)->slot - 16;
    transfer.lands_after_call =
        shadow->loaded && route_table_is_return_address(table, transfer.target);
    *edit = shadow_stack_transfer(shadow, &transfer);
    return edit->switched || edit->pops != (transfer.kind == TRANSFER_RETURN);
}

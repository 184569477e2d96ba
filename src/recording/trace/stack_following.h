/* Moves a shadow stack as the routes and events of a raw log say. */
#pragma once

#include "recording/trace/route_table.h"
#include "recording/trace/sink_input.h"

/* The frames that a thread already has when its log begins, outermost first. */
struct caller_frames {
    const struct live_frame *frames;
    size_t count;
    bool complete;
};

void follow_seed(struct shadow_stack *shadow, const struct caller_frames *callers);

static inline void follow_stack_load(struct shadow_stack *shadow, uint32_t stack_pointer)
{
    shadow->loaded_pointer = stack_pointer;
    shadow->loaded = shadow->has_stack_pointers;
}

/* The thread stood at `fork`. False if the arrival leaves its stack alone. */
bool follow_arrival(const struct route_table *table, struct shadow_stack *shadow, fork_id fork,
                    const struct trace_arrival *arrival, struct stack_edit *edit);

/* One run of a route. */
struct route_run {
    struct trace_route route;
    const uint32_t *stack_pointers; /* of the calls that are still to be followed, or NULL */
    fork_id next;
};

/* Follows any leg. True if it did other than a plain call or return would, which `edit` gives. */
bool follow_leg(struct route_table *table, struct shadow_stack *shadow, struct route_run *run,
                uint32_t index, struct stack_edit *edit);

/* Pops and pushes a route's frames, and gives the new top. NULL, with nothing changed, if a
 * transfer is not an ordinary one. The item under the frames stops a return like any that does not
 * match. */
static inline struct live_frame *follow_route(const struct route_table *table,
                                              const struct prepared_route *route,
                                              struct live_frame *top, const uint32_t *record,
                                              fork_id next, bool has_pointers)
{
    const struct route_transfer *transfer = &table->transfers.items[route->first_transfer];
    for (unsigned count = route->returns; count; count--, top--, transfer++)
        if (UNLIKELY(top->address != transfer->address || !frame_is_call(top->frame)))
            return NULL;
    if (route->ending == ENDING_RETURN) {
        bool matches =
            top->address == table->forks.items[next].address && frame_is_call(top->frame);
        return LIKELY(matches) ? top - 1 : NULL;
    }
    if (route->ending &&
        UNLIKELY(route->ending == ENDING_PAIRED
                     ? route->paired_address != table->forks.items[next].address
                     : lands_in_other_function(&table->shapes.items[table->forks.items[next].block],
                                               route->function)))
        return NULL;
    if (has_pointers && route->calls &&
        UNLIKELY(!stack_is_below(record[transfer->offset], top->slot)))
        return NULL;
    for (unsigned count = route->calls; count; count--, transfer++) {
        uint32_t slot = has_pointers ? record[transfer->offset] : 0;
        top[1] = (struct live_frame){transfer->frame, transfer->address, slot, slot,
                                     stack_hash_after(top->hash, transfer->frame)};
        top++;
    }
    return top;
}

#include "recording/trace/region_filter.h"

#include "base/memory.h"
#include "recording/trace/stamp.h"

enum membership {
    MEMBERSHIP_UNKNOWN,
    OUTSIDE,
    INSIDE,
    INSIDE_AND_NOTED,
};

struct region_filter {
    struct recording *recording;
    struct region *region;
    region_output *output;
    void *context;
    struct route_table table; /* it grows during `output`, so hold no pointer into it */
    VECTOR(uint8_t) blocks;   /* enum membership */
    VECTOR(uint8_t) routes;   /* likewise: whether any of its blocks is inside */
    struct map parts;         /* a route, and a range of its legs -> the route of only those */
    struct map forks;         /* a block -> a fork that only names its start */
};

/* One item on its way through. */
struct filtered_item {
    struct region_filter *filter;
    struct filtered_thread *thread;
    const struct work_item *item;
    const uint32_t *unsent, *record; /* of a log: what lies between them is to be passed on */
};

struct region_filter *region_filter_create(struct recording *recording,
                                           const struct trace_sink_options *options,
                                           region_output *output, void *context)
{
    struct region_filter *filter = MEMORY_NEW(struct region_filter);
    *filter = (struct region_filter){recording, options->region, output, context};
    route_table_init(&filter->table, options->stack_pointers);
    return filter;
}

void region_filter_destroy(struct region_filter *filter)
{
    if (!filter)
        return;
    route_table_deinit(&filter->table);
    vector_deinit(&filter->blocks);
    vector_deinit(&filter->routes);
    map_deinit(&filter->parts);
    map_deinit(&filter->forks);
    free(filter);
}

void region_filter_add_rows(struct region_filter *filter, const struct work_item *item,
                            const void *payload)
{
    work_item_add_rows(item, payload, &filter->table);
    vector_resize(&filter->blocks, filter->table.shapes.count);
    vector_resize(&filter->routes, filter->table.rows.count);
}

void filtered_thread_init(struct filtered_thread *thread, const struct region_filter *filter)
{
    *thread = (struct filtered_thread){0};
    shadow_stack_init(&thread->shadow, filter->table.stack_pointers);
}

void filtered_thread_deinit(struct filtered_thread *thread)
{
    shadow_stack_deinit(&thread->shadow);
    map_deinit(&thread->other_floors);
}

void filtered_thread_inherit(struct filtered_thread *child, const struct filtered_thread *parent)
{
    shadow_stack_copy(&child->shadow, &parent->shadow);
    child->floor = parent->floor;
}

static bool block_is_inside(struct region_filter *filter, block_id id)
{
    uint8_t *membership = &filter->blocks.items[id];
    if (UNLIKELY(!*membership)) {
        const struct trace_block *block = &filter->recording->trace.blocks.items[id];
        *membership =
            region_holds(filter->region, block->module, block->address) ? INSIDE : OUTSIDE;
    }
    return *membership != OUTSIDE;
}

static bool route_is_outside(struct region_filter *filter, route_id id)
{
    uint8_t *membership = &filter->routes.items[id];
    if (UNLIKELY(!*membership)) {
        const struct trace_route *route = &filter->table.rows.items[id];
        *membership = OUTSIDE;
        for (uint32_t i = 0; i < route->leg_count; i++)
            if (block_is_inside(filter, filter->table.legs.items[route->first_leg + i].block))
                *membership = INSIDE;
    }
    return *membership == OUTSIDE;
}

/* Begins a visit at a block, if that is inside. */
static void consider_entry(struct region_filter *filter, struct filtered_thread *thread,
                           block_id id, size_t floor)
{
    if (thread->floor || !block_is_inside(filter, id))
        return;
    thread->floor = floor;
    const struct trace_block *block = &filter->recording->trace.blocks.items[id];
    if (filter->blocks.items[id] == INSIDE)
        region_note_entry(filter->region, block->module, block->address);
    filter->blocks.items[id] = INSIDE_AND_NOTED;
}

/* After the stack has moved. False if the worker must be told afresh where the thread is. */
static bool visit_goes_on(struct filtered_thread *thread)
{
    const struct context *context = thread->shadow.current;
    bool switched = context->id != thread->context;
    if (switched) {
        if (thread->floor)
            map_at(&thread->other_floors, thread->context)->value = thread->floor;
        thread->context = context->id;
        thread->floor = map_value(&thread->other_floors, context->id);
        map_remove(&thread->other_floors, context->id);
    }
    if (context->frames.count < thread->floor)
        thread->floor = 0;
    return thread->floor && !switched;
}

static fork_id fork_at(struct region_filter *filter, block_id id)
{
    struct map_entry *entry = map_at(&filter->forks, id);
    if (!entry->value) {
        const struct trace_block *block = &filter->recording->trace.blocks.items[id];
        entry->value = trace_add_place_fork(
            filter->recording, (struct trace_place){block->module, block->address, block->bias});
    }
    return (fork_id)entry->value;
}

/* The route of the legs [first, end) of another. */
static route_id route_part(struct region_filter *filter, route_id id, uint32_t first, uint32_t end)
{
    struct map_entry *entry = map_at(&filter->parts, map_key(id, first << 16 | end));
    if (!entry->value) {
        struct trace_route whole = filter->table.rows.items[id];
        entry->value = filter->recording->trace.routes.count;
        vector_push(&filter->recording->trace.routes,
                    (struct trace_route){whole.first_leg + first, end - first,
                                         .side_exit = whole.side_exit && end == whole.leg_count});
    }
    return (route_id)entry->value;
}

static void pass(const struct filtered_item *current, struct work_item item, const void *payload)
{
    item.thread = current->item->thread;
    current->filter->output(current->filter->context, &item, payload);
}

/* Passes on the records that wait. */
static void pass_records(struct filtered_item *current, bool is_last)
{
    struct work_item item = *current->item;
    item.payload_size = (size_t)(current->record - current->unsent) * LOG_WORD_SIZE;
    item.continues = !is_last;
    if (item.payload_size || is_last)
        pass(current, item, current->unsent);
    current->unsent = current->record;
}

static void resume(const struct filtered_item *current, block_id block)
{
    struct filtered_thread *thread = current->thread;
    const struct context *context = thread->shadow.current;
    pass(current,
         (struct work_item){WORK_RESUME, .id = context->id, .has_all_frames = !context->cut,
                            .payload_size = (context->frames.count - 1) * sizeof(struct live_frame),
                            .arrival = {ENTRY_GAP, fork_at(current->filter, block), thread->time}},
         context->frames.items + 1);
    thread->passing = true;
}

/* Takes any route a leg at a time, and passes on its parts that are inside. */
static void take_legs(struct filtered_item *current, route_id id, const uint32_t *stack_pointers,
                      fork_id next)
{
    struct region_filter *filter = current->filter;
    struct filtered_thread *thread = current->thread;
    struct route_run run = {filter->table.rows.items[id], stack_pointers, next};
    uint32_t first = 0;
    for (uint32_t i = 0; i < run.route.leg_count; i++) {
        struct trace_leg leg = trace_route_leg(filter->table.legs.items, &run.route, i);
        size_t depth = thread->shadow.current->frames.count;
        consider_entry(filter, thread, leg.block, depth);
        if (thread->floor && !thread->passing) {
            resume(current, leg.block);
            first = i;
            stack_pointers = run.stack_pointers;
        }
        /* A return with no frame to pop leaves a function whose callers are not known. */
        if (depth == 1 && leg.taken && filter->table.kinds.items[leg.block] == INSTRUCTION_RETURN)
            thread->floor = 0;
        follow_leg(&filter->table, &thread->shadow, &run, i, &(struct stack_edit){0});
        bool goes_on = visit_goes_on(thread), is_last = i + 1 == run.route.leg_count;
        if (thread->passing && (!goes_on || is_last)) {
            fork_id after =
                is_last
                    ? next
                    : fork_at(filter, filter->table.legs.items[run.route.first_leg + i + 1].block);
            size_t size = (size_t)(run.stack_pointers - stack_pointers) * LOG_WORD_SIZE;
            pass(current,
                 (struct work_item){WORK_CUT, route_part(filter, id, first, i + 1), after,
                                    .payload_size = size},
                 stack_pointers);
            thread->passing = goes_on;
        }
    }
}

/* Follows a route whole, if no visit begins or ends in it and its transfers are ordinary. */
static bool take_whole(struct filtered_item *current, route_id id, fork_id next)
{
    struct region_filter *filter = current->filter;
    struct filtered_thread *thread = current->thread;
    const struct prepared_route *route = &filter->table.routes.items[id];
    struct context *context = thread->shadow.current;
    size_t pops = route->returns + (route->ending == ENDING_RETURN);
    bool stays = thread->floor ? thread->passing && context->frames.count >= thread->floor + pops
                               : route_is_outside(filter, id);
    if (!stays || route->unusual || thread->shadow.loaded ||
        context->frames.count + route->calls >= STACK_DEPTH_LIMIT)
        return false;
    if (!route->moves_stack)
        return true;
    vector_reserve(&context->frames, context->frames.count + route->calls);
    const struct live_frame *top =
        follow_route(&filter->table, route, vector_last(&context->frames), current->record, next,
                     filter->table.stack_pointers);
    if (top)
        context->frames.count = (size_t)(top - context->frames.items) + 1;
    return top;
}

/* Takes the record of a route. False if it makes no sense. */
static bool take_route(struct filtered_item *current, const uint32_t *after)
{
    struct route_table *table = &current->filter->table;
    route_id id = log_head_route(*current->record);
    if (id >= table->routes.count || (UNLIKELY(!table->routes.items[id].facts.successor) &&
                                      !route_table_prepare_route(table, id)))
        return false;
    const struct prepared_route *route = &table->routes.items[id];
    fork_id next = route->next ? route->next : after[-1];
    if (route->length != log_head_length(*current->record) || next >= table->forks.count)
        return false;
    bool whole = take_whole(current, id, next);
    if (!whole || !current->thread->passing) {
        if (current->unsent != current->record)
            pass_records(current, false);
        current->unsent = after;
    }
    if (!whole)
        take_legs(current, id, current->record + 1, next);
    current->thread->fork = next;
    return true;
}

/* Events but stamps are passed on wherever the thread is, so that the worker knows the time. So is
 * a record that makes no sense, with all that follows it, for the worker to refuse. */
static void take_log(struct filtered_item *current, const uint32_t *words)
{
    const uint32_t *end = words + current->item->payload_size / LOG_WORD_SIZE;
    for (current->unsent = current->record = words; current->record < end;) {
        uint32_t head = *current->record;
        if (log_head_length(head) >= end - current->record)
            break;
        const uint32_t *after = current->record + 1 + log_head_length(head);
        if (log_head_is_stamp(head) && !current->thread->passing) {
            pass_records(current, false);
            current->unsent = after;
        }
        if (head == LOG_STACK)
            follow_stack_load(&current->thread->shadow, current->record[1]);
        else if (log_head_route(head) && !take_route(current, after))
            break;
        current->record = after;
    }
    current->record = end;
    pass_records(current, true);
}

static void take_seed(struct filtered_item *current, const void *payload)
{
    struct caller_frames callers = work_item_callers(current->item, payload);
    follow_seed(&current->thread->shadow, &callers);
    for (size_t i = 0; i < callers.count; i++)
        consider_entry(current->filter, current->thread, frame_block(callers.frames[i].frame),
                       i + 1);
}

static void take_arrival(struct filtered_item *current, const struct trace_arrival *arrival)
{
    struct filtered_thread *thread = current->thread;
    const struct route_table *table = &current->filter->table;
    bool is_sound = arrival->fork < table->forks.count;
    if (is_sound) {
        follow_arrival(table, &thread->shadow, thread->fork, arrival, &(struct stack_edit){0});
        thread->fork = arrival->fork;
        thread->time = MAX(thread->time, arrival->time);
        thread->passing &= visit_goes_on(thread);
    }
    if (thread->passing || !is_sound)
        pass(current, *current->item, NULL);
}

void region_filter_take(struct region_filter *filter, struct filtered_thread *thread,
                        const struct work_item *item, const void *payload)
{
    struct filtered_item current = {filter, thread, item};
    if (item->kind == WORK_SEED) {
        take_seed(&current, payload);
    } else if (item->kind == WORK_LOG) {
        take_log(&current, payload);
    } else if (item->kind == WORK_ENTER) {
        take_arrival(&current, &item->arrival);
    } else if (item->kind == WORK_CUT) {
        if (item->id)
            take_legs(&current, item->id, item->payload_size ? payload : NULL, item->fork);
        if (thread->passing)
            pass(&current, (struct work_item){WORK_CUT, .fork = item->fork}, NULL);
        thread->fork = item->fork;
    } else {
        pass(&current, *item, payload);
    }
}

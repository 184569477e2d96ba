#include "recording/trace/routes.h"

static inline uint32_t load_u32(const uint8_t *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof(number));
    return number;
}

static bool first_run(struct digest *digest, route_id id)
{
    if (!id || !plan_prepare_route(&digest->plan, id))
        return false;
    vector_push(&digest->touched, id);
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

/* Hands every transfer of a route to the follower, and writes the edits that replay needs. */
static void follow_carefully(struct digest *digest, struct digest_thread *thread, route_id id,
                             const uint8_t *stack_pointers, fork_id next)
{
    const struct plan *plan = &digest->plan;
    const struct trace_route *row = &plan->rows.items[id];
    for (uint32_t i = 0; i < row->leg_count; i++) {
        struct trace_leg leg = trace_route_leg(plan->legs.items, row, i);
        const struct block_shape *shape = &plan->shapes.items[leg.block];
        struct transfer transfer = {.block = leg.block, .after = shape->end, .thumb = shape->thumb};
        if (!leg.taken || !transfer_kind_of(shape, &transfer.kind))
            continue;
        transfer.target =
            i + 1 == row->leg_count
                ? plan->forks.items[next].address
                : plan->shapes.items[plan->legs.items[row->first_leg + i + 1].block].start;
        if (transfer.kind == TRANSFER_CALL && plan->stack_pointers && stack_pointers) {
            transfer.stack_pointer = load_u32(stack_pointers);
            stack_pointers += sizeof(uint32_t);
        } else {
            transfer.stack_pointer = vector_last(&thread->follower.current->frames)->slot - 16;
        }
        transfer.lands_after_call =
            thread->follower.loaded && plan_is_return_address(&digest->plan, transfer.target);
        struct stack_edit edit = follower_transfer(&thread->follower, &transfer);
        if (edit.switched || edit.pops != (transfer.kind == TRANSFER_RETURN))
            encoder_put_edit(&thread->encoder, i + 1, edit, thread->follower.current);
    }
}

/* `choice` is the route's number in the thread's fork, or negative if it is not one of its. */
static void encode_carefully(struct digest *digest, struct encoder *encoder, route_id id,
                             int choice)
{
    struct plan_route *route = &digest->plan.routes.items[id];
    if (choice < 0 || encoder->successor == SUCCESSOR_UNKNOWN) {
        encoder_put(encoder, STORED_ROUTE, id);
    } else {
        uint32_t number = encoder->successor == SUCCESSOR_FORK
                              ? (uint32_t)choice
                              : link_book_number(&digest->links, encoder->site, id);
        if (number < STORED_FIRST_EVENT)
            buffer_append_byte(&encoder->body, (uint8_t)number);
        else
            encoder_put(encoder, STORED_WIDE, number);
    }
    encoder->site = predictor_advance(encoder->sites, &encoder->top, &route->facts);
    encoder->successor = route->facts.successor;
    encoder->needs_stop = true;
    encoder->head.instructions += route->instructions;
    encoder->head.branches += route->branches;
}

static void run_carefully(struct digest *digest, struct digest_thread *thread, route_id id,
                          int choice, const uint8_t *stack_pointers, fork_id next)
{
    struct plan_route *route = &digest->plan.routes.items[id];
    route->runs++;
    if (!digest->counts_only) {
        follow_carefully(digest, thread, id, stack_pointers, next);
        encode_carefully(digest, &thread->encoder, id, choice);
    } else if (route->wants_targets && next) {
        map_at(&thread->tallies, map_key(id, next))->value++;
    }
    thread->fork = next;
}

bool routes_take_one(struct digest *digest, struct digest_thread *thread, route_id route,
                     const uint8_t *stack_pointers, fork_id next)
{
    if (route >= digest->plan.routes.count ||
        (!digest->plan.routes.items[route].runs && !first_run(digest, route)))
        return false;
    run_carefully(digest, thread, route, -1, stack_pointers, next);
    return true;
}

/* Any record at all. The fast loops leave to this whatever is out of the ordinary. */
static bool take_carefully(struct digest *digest, struct digest_thread *thread, struct cursor *log)
{
    const struct plan *plan = &digest->plan;
    const struct plan_fork *fork = &plan->forks.items[thread->fork];
    uint8_t choice = *log->next;
    if (choice >= fork->route_count)
        return false;
    route_id id = fork->first_route + choice;
    const struct plan_route *route = &plan->routes.items[id];
    if ((!route->runs && !plan_prepare_route(&digest->plan, id)) ||
        route->record_size > cursor_remaining(log))
        return false;
    const uint8_t *record = cursor_bytes(log, route->record_size);
    fork_id next = route->next ? route->next : load_u32(log->next - sizeof(fork_id));
    if (next >= plan->forks.count || (!route->runs && !first_run(digest, id)))
        return false;
    run_carefully(digest, thread, id, choice, record + 1, next);
    return true;
}

/* Where the quick loops stand in the log. */
struct position {
    const uint8_t *record;
    fork_id fork;
    route_id first_route;
    uint32_t route_count;
};

static inline struct position position_at(const struct plan *plan, const uint8_t *record,
                                          fork_id fork)
{
    return (struct position){record, fork, plan->forks.items[fork].first_route,
                             plan->forks.items[fork].route_count};
}

/* Finds the position after a route. False if its record is for take_carefully(). */
static inline bool step_over(const struct plan *plan, const struct plan_route *route,
                             const uint8_t *record, const uint8_t *end, struct position *after)
{
    if (UNLIKELY(!route->runs || route->record_size > end - record))
        return false;
    /* Adding the size in every case would make each record wait for the route before it to be
     * loaded. With branches, the CPU reads ahead. */
    if (route->has_pointers) {
        record += route->record_size - (route->next ? 1 : 1 + sizeof(fork_id));
        __asm__ volatile(""); /* keeps this a branch */
    }
    if (route->next) {
        *after = (struct position){record + 1, route->next, route->next_first_route,
                                   route->next_route_count};
        return true;
    }
    fork_id fork = load_u32(record + 1);
    if (UNLIKELY(fork >= plan->forks.count))
        return false;
    *after = position_at(plan, record + 1 + sizeof(fork_id), fork);
    return true;
}

/* A quick loop stops where a route's copy of its next fork is out of date. */
static void leave_quick_loop(struct digest *digest, struct digest_thread *thread,
                             struct cursor *log, struct position at, struct plan_route *last)
{
    log->next = at.record;
    thread->fork = at.fork;
    if (last && last->next) {
        last->next_first_route = digest->plan.forks.items[last->next].first_route;
        last->next_route_count = (uint8_t)digest->plan.forks.items[last->next].route_count;
    }
}

static void count_quickly(struct digest *digest, struct digest_thread *thread, struct cursor *log)
{
    const struct plan *plan = &digest->plan;
    struct position at = position_at(plan, log->next, thread->fork), after;
    struct plan_route *last = NULL;
    for (const uint8_t *end = log->end; at.record < end && *at.record < at.route_count;
         at = after) {
        route_id id = at.first_route + *at.record;
        struct plan_route *route = &plan->routes.items[id];
        if (!step_over(plan, route, at.record, end, &after))
            break;
        if (route->wants_targets && after.fork)
            map_at(&thread->tallies, map_key(id, after.fork))->value++;
        route->runs++;
        last = route;
    }
    leave_quick_loop(digest, thread, log, at, last);
}

/* Pops and pushes a route's frames, and gives the new top. NULL, with nothing changed, if a
 * transfer is not an ordinary one. The item under the frames stops a return like any that does not
 * match. */
static inline struct live_frame *follow_quickly(const struct plan *plan,
                                                const struct plan_route *route,
                                                struct live_frame *top, const uint8_t *record,
                                                fork_id next, bool has_pointers)
{
    const struct plan_transfer *transfer = &plan->transfers.items[route->first_transfer];
    for (unsigned count = route->returns; count; count--, top--, transfer++)
        if (UNLIKELY(top->address != transfer->address || !frame_is_call(top->frame)))
            return NULL;
    if (route->ending == ENDING_RETURN) {
        bool matches = top->address == plan->forks.items[next].address && frame_is_call(top->frame);
        return LIKELY(matches) ? top - 1 : NULL;
    }
    if (route->ending && UNLIKELY(route->paired_address != plan->forks.items[next].address))
        return NULL;
    if (has_pointers && route->calls &&
        UNLIKELY(!stack_is_below(load_u32(record + transfer->offset), top->slot)))
        return NULL;
    for (unsigned count = route->calls; count; count--, transfer++) {
        uint32_t slot = has_pointers ? load_u32(record + transfer->offset) : 0;
        *++top = (struct live_frame){transfer->frame, transfer->address, slot, slot};
    }
    return top;
}

static inline __attribute__((always_inline)) void encode_quickly(struct digest *digest,
                                                                 struct digest_thread *thread,
                                                                 struct cursor *log,
                                                                 bool has_pointers)
{
    struct encoder *encoder = &thread->encoder;
    struct context *context = thread->follower.current;
    const struct plan *plan = &digest->plan;
    vector_reserve(&context->frames, context->frames.count + 2 * PLAN_QUICK_TRANSFERS);
    struct live_frame *top = vector_last(&context->frames);
    const struct live_frame *highest = context->frames.items +
                                       MIN(context->frames.capacity, STACK_DEPTH_LIMIT) -
                                       PLAN_QUICK_TRANSFERS;
    /* A record gives one byte, so there is room for all that begin before `end`. */
    const uint8_t *const end = log->next + MIN(digest->stretch, cursor_remaining(log));
    uint8_t *output = buffer_room(&encoder->body, digest->stretch);
    uint32_t *const sites = encoder->sites, site = encoder->site, site_top = encoder->top;
    uint64_t sums = 0; /* branches, above instructions */
    struct position at = position_at(plan, log->next, thread->fork), after;
    struct plan_route *last = NULL;

    for (bool is_linked = encoder->successor != SUCCESSOR_FORK;
         at.record < end && *at.record < at.route_count; at = after) {
        uint32_t number = *at.record;
        route_id id = at.first_route + number;
        struct plan_route *route = &plan->routes.items[id];
        if (is_linked &&
            (number = link_book_number(&digest->links, site, id)) >= STORED_FIRST_EVENT)
            break;
        if (UNLIKELY(route->unusual) || !step_over(plan, route, at.record, end, &after))
            break;
        /* The stack's branches are hard to predict, and the next route is often not in the cache.
         */
        if (after.record < end)
            __builtin_prefetch(&plan->routes.items[after.first_route + *after.record]);
        if (route->moves_stack) {
            struct live_frame *moved = top < highest ? follow_quickly(plan, route, top, at.record,
                                                                      after.fork, has_pointers)
                                                     : NULL;
            if (UNLIKELY(!moved))
                break;
            top = moved;
        }
        *output++ = (uint8_t)number;
        site = predictor_advance(sites, &site_top, &route->facts);
        is_linked = !route->next;
        sums += map_key(route->branches, route->instructions);
        route->runs++;
        last = route;
    }

    leave_quick_loop(digest, thread, log, at, last);
    context->frames.count = (size_t)(top - context->frames.items) + 1;
    encoder->body.size = (size_t)(output - encoder->body.bytes);
    encoder->site = site;
    encoder->top = site_top;
    encoder->successor = last ? last->facts.successor : encoder->successor;
    encoder->head.instructions += (uint32_t)sums;
    encoder->head.branches += sums >> 32;
}

bool routes_take(struct digest *digest, struct digest_thread *thread, struct cursor *log)
{
    if (!take_carefully(digest, thread, log))
        return false;
    if (digest->counts_only)
        count_quickly(digest, thread, log);
    else if (!thread->follower.has_stack_pointers)
        encode_quickly(digest, thread, log, false);
    else if (!thread->follower.loaded)
        encode_quickly(digest, thread, log, true);
    return true;
}

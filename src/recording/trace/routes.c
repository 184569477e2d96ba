#include "recording/trace/routes.h"

enum {
    STRETCH = 1 << 14
}; /* the most routes that the fast loop takes without making room */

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
        struct stack_edit edit = follower_transfer(&thread->follower, &transfer);
        if (edit.switched || edit.pops != (transfer.kind == TRANSFER_RETURN))
            encoder_put_edit(&thread->encoder, i + 1, edit, thread->follower.current);
    }
}

static inline uint32_t link_number(struct digest *digest, struct plan_route *route, route_id id,
                                   uint32_t site)
{
    if (UNLIKELY(route->link_site != site || !route->link_number)) {
        route->link_site = site;
        route->link_number = link_book_number(&digest->links, site, id) + 1;
    }
    return route->link_number - 1;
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
                              : link_number(digest, route, id, encoder->site);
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

static void count_quickly(struct digest *digest, struct digest_thread *thread, struct cursor *log)
{
    const struct plan_fork *forks = digest->plan.forks.items;
    struct plan_route *routes = digest->plan.routes.items;
    const size_t fork_count = digest->plan.forks.count;
    const uint8_t *record = log->next, *end = log->end;
    fork_id fork = thread->fork;
    while (record < end && *record < forks[fork].route_count) {
        route_id id = forks[fork].first_route + *record;
        struct plan_route *route = &routes[id];
        if (UNLIKELY(!route->runs || route->record_size > end - record))
            break;
        const uint8_t *after = record + route->record_size;
        fork_id next = route->next ? route->next : load_u32(after - sizeof(fork_id));
        if (UNLIKELY(next >= fork_count))
            break;
        if (route->wants_targets && next)
            map_at(&thread->tallies, map_key(id, next))->value++;
        route->runs++;
        record = after;
        fork = next;
    }
    log->next = record;
    thread->fork = fork;
}

/* Pushes and pops a route's frames, and gives the new top. NULL, with the frames from `top` down as
 * they were, if a transfer is not an ordinary one. */
static inline struct live_frame *follow_quickly(const struct plan *plan,
                                                const struct plan_route *route,
                                                struct live_frame *top, const uint8_t *pointers,
                                                uint32_t next_address, bool has_pointers)
{
    const struct plan_transfer *first = &plan->transfers.items[route->first_transfer];
    const struct plan_transfer *end = first + route->transfer_count;
    struct live_frame *const old_top = top;
    struct live_frame replaced[PLAN_QUICK_TRANSFERS], *places[PLAN_QUICK_TRANSFERS];
    unsigned replaced_count = 0;
    const struct plan_transfer *transfer = first;
    do {
        if (transfer->frame) {
            uint32_t slot = has_pointers ? load_u32(pointers) : 0;
            pointers += sizeof(uint32_t);
            if (has_pointers && UNLIKELY(!stack_is_below(slot, top->slot)))
                break;
            if (++top <= old_top) {
                places[replaced_count] = top;
                replaced[replaced_count++] = *top;
            }
            *top = (struct live_frame){transfer->frame, transfer->address, slot, slot};
        } else {
            uint32_t target = transfer->address ? transfer->address : next_address;
            if (UNLIKELY(top->address != target || !frame_is_call(top->frame)))
                break;
            top--;
        }
    } while (++transfer < end);
    if (LIKELY(transfer == end))
        return top;
    while (replaced_count--)
        *places[replaced_count] = replaced[replaced_count];
    return NULL;
}

static inline __attribute__((always_inline)) void encode_quickly(struct digest *digest,
                                                                 struct digest_thread *thread,
                                                                 struct cursor *log,
                                                                 bool has_pointers)
{
    struct encoder *encoder = &thread->encoder;
    struct context *context = thread->follower.current;
    const struct plan plan = digest->plan;
    vector_reserve(&context->frames, context->frames.count + 2 * PLAN_QUICK_TRANSFERS);
    struct live_frame *top = vector_last(&context->frames);
    const struct live_frame *highest = context->frames.items +
                                       MIN(context->frames.capacity, STACK_DEPTH_LIMIT) -
                                       PLAN_QUICK_TRANSFERS;
    const uint8_t *record = log->next, *const end = log->end;
    /* A record gives at most as many bytes as it has. */
    const uint8_t *const stop = record + MIN(STRETCH, cursor_remaining(log));
    uint8_t *output = buffer_room(&encoder->body, STRETCH);
    uint32_t *const sites = encoder->sites, site = encoder->site, site_top = encoder->top;
    uint8_t successor = encoder->successor;
    uint64_t instructions = 0, branches = 0;
    fork_id fork = thread->fork;

    while (record < stop && *record < plan.forks.items[fork].route_count) {
        uint32_t number = *record;
        route_id id = plan.forks.items[fork].first_route + number;
        struct plan_route *route = &plan.routes.items[id];
        if (UNLIKELY(!route->runs || route->unusual || route->record_size > end - record))
            break;
        const uint8_t *after = record + route->record_size;
        fork_id next = route->next ? route->next : load_u32(after - sizeof(fork_id));
        if (successor != SUCCESSOR_FORK)
            number = link_number(digest, route, id, site);
        if (UNLIKELY(next >= plan.forks.count || number >= STORED_FIRST_EVENT))
            break;
        if (route->transfer_count) {
            struct live_frame *new_top =
                top < highest ? follow_quickly(&plan, route, top, record + 1,
                                               plan.forks.items[next].address, has_pointers)
                              : NULL;
            if (UNLIKELY(!new_top))
                break;
            top = new_top;
        }
        *output++ = (uint8_t)number;
        site = predictor_advance(sites, &site_top, &route->facts);
        successor = route->facts.successor;
        instructions += route->instructions;
        branches += route->branches;
        route->runs++;
        record = after;
        fork = next;
    }

    log->next = record;
    thread->fork = fork;
    context->frames.count = (size_t)(top - context->frames.items) + 1;
    encoder->body.size = (size_t)(output - encoder->body.bytes);
    encoder->site = site;
    encoder->top = site_top;
    encoder->successor = successor;
    encoder->head.instructions += instructions;
    encoder->head.branches += branches;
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

#include "recording/trace/log_processor_private.h"

enum {
    BATCH = 64,                 /* records */
    CACHED_TRANSFERS = 16 << 10 /* so few are not worth fetching ahead */
};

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
                             const uint32_t *stack_pointers, fork_id next)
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
        if (transfer.kind == TRANSFER_CALL && plan->stack_pointers && stack_pointers)
            transfer.stack_pointer = *stack_pointers++;
        else
            transfer.stack_pointer = vector_last(&thread->follower.current->frames)->slot - 16;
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
                          int choice, const uint32_t *stack_pointers, fork_id next)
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
                     const uint32_t *stack_pointers, fork_id next)
{
    if (route >= digest->plan.routes.count ||
        (!digest->plan.routes.items[route].runs && !first_run(digest, route)))
        return false;
    run_carefully(digest, thread, route, -1, stack_pointers, next);
    return true;
}

/* Any record at all. The quick loops leave to this whatever is out of the ordinary. */
static bool take_carefully(struct digest *digest, struct digest_thread *thread,
                           struct log_words *log)
{
    const struct plan *plan = &digest->plan;
    const uint32_t *record = log->next;
    route_id id = log_head_route(*record);
    unsigned length = log_head_length(*record);
    if (id >= plan->routes.count || length >= log->end - record ||
        !plan_prepare_route(&digest->plan, id))
        return false;
    const struct plan_route *route = &plan->routes.items[id];
    fork_id next = route->next ? route->next : record[length];
    /* An engine may go on in another fork at the same address, as when one is full. */
    if (length != route->length || next >= plan->forks.count || !route->fork ||
        plan->forks.items[route->fork].address != plan->forks.items[thread->fork].address ||
        (!route->runs && !first_run(digest, id)))
        return false;
    log->next += 1 + length;
    run_carefully(digest, thread, id, route->fork == thread->fork ? route->choice : -1, record + 1,
                  next);
    return true;
}

/* Records that lie whole in the log and name routes that exist, which are on their way to the
 * cache. */
struct batch {
    const uint32_t *records[BATCH + 1]; /* the last is where they end */
    size_t count;
};

static inline bool scout(const struct plan *plan, const uint32_t *record, const uint32_t *end,
                         struct batch *batch)
{
    const struct plan_route *routes = plan->routes.items;
    size_t count = 0, route_count = plan->routes.count;
    for (; count < BATCH && record < end; count++) {
        uint32_t id = log_head_route(*record);
        size_t length = log_head_length(*record);
        if (UNLIKELY(id - 1 >= route_count - 1 || length >= (size_t)(end - record)))
            break;
        __builtin_prefetch(&routes[id]);
        batch->records[count] = record;
        record += 1 + length;
    }
    batch->records[count] = record;
    return (batch->count = count);
}

/* Of one of those records, met at `fork`: whether it can do without take_carefully(). */
static inline bool is_ordinary(const struct plan *plan, const struct plan_route *route,
                               const uint32_t *record, fork_id fork, fork_id *next)
{
    unsigned length = log_head_length(*record);
    *next = route->next | (record[length] & -(uint32_t)!route->next);
    return route->runs && route->length == length && route->fork == fork &&
           *next < plan->forks.count;
}

static void count_quickly(struct digest *digest, struct digest_thread *thread,
                          struct log_words *log)
{
    const struct plan *plan = &digest->plan;
    fork_id fork = thread->fork, next;
    struct batch batch;
    for (size_t i = BATCH; i == BATCH && scout(plan, log->next, log->end, &batch);
         log->next = batch.records[i]) {
        for (i = 0; i < batch.count; i++, fork = next) {
            route_id id = log_head_route(*batch.records[i]);
            struct plan_route *route = &plan->routes.items[id];
            if (UNLIKELY(!is_ordinary(plan, route, batch.records[i], fork, &next)))
                break;
            if (route->wants_targets && next)
                map_at(&thread->tallies, map_key(id, next))->value++;
            route->runs++;
        }
    }
    thread->fork = fork;
}

/* Pops and pushes a route's frames, and gives the new top. NULL, with nothing changed, if a
 * transfer is not an ordinary one. The item under the frames stops a return like any that does not
 * match. */
static inline struct live_frame *follow_quickly(const struct plan *plan,
                                                const struct plan_route *route,
                                                struct live_frame *top, const uint32_t *record,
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
        UNLIKELY(!stack_is_below(record[transfer->offset], top->slot)))
        return NULL;
    for (unsigned count = route->calls; count; count--, transfer++) {
        uint32_t slot = has_pointers ? record[transfer->offset] : 0;
        *++top = (struct live_frame){transfer->frame, transfer->address, slot, slot};
    }
    return top;
}

/* Fetches what follow_quickly() will need. */
static inline void scout_transfers(const struct plan *plan, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct plan_route *route = &plan->routes.items[log_head_route(*batch->records[i])];
        uint32_t last_word = batch->records[i + 1][-1];
        __builtin_prefetch(&plan->transfers.items[route->first_transfer]);
        __builtin_prefetch(&plan->forks.items[last_word < plan->forks.count ? last_word : 0]);
    }
}

/* Most routes always follow the same site. A number that is not below STORED_FIRST_EVENT is for
 * encode_carefully(). */
static inline uint32_t link_number(struct link_book *book, uint32_t site, route_id id,
                                   struct plan_route *route)
{
    if (route->link_site != site + 1) {
        route->link_site = site + 1;
        route->link_number = (uint8_t)MIN(link_book_number(book, site, id), STORED_FIRST_EVENT);
    }
    return route->link_number;
}

/* Gives how many of the records it took. */
static size_t encode_batch(struct digest *digest, struct digest_thread *thread,
                           const struct batch *batch)
{
    struct encoder *encoder = &thread->encoder;
    struct context *context = thread->follower.current;
    const struct plan *plan = &digest->plan;
    /* No more than this, since a program may have a million coroutines. */
    vector_reserve(&context->frames, context->frames.count + 2 * PLAN_QUICK_TRANSFERS);
    struct live_frame *top = vector_last(&context->frames);
    const struct live_frame *highest = context->frames.items +
                                       MIN(context->frames.capacity, STACK_DEPTH_LIMIT) -
                                       PLAN_QUICK_TRANSFERS;
    uint8_t *output = buffer_room(&encoder->body, BATCH);
    uint32_t *const sites = encoder->sites, site = encoder->site, site_top = encoder->top;
    uint64_t sums = 0; /* branches, above instructions */
    uint8_t successor = encoder->successor;
    fork_id fork = thread->fork, next;
    size_t i = 0;

    for (; i < batch->count; i++, fork = next) {
        const uint32_t *record = batch->records[i];
        route_id id = log_head_route(*record);
        struct plan_route *route = &plan->routes.items[id];
        if (UNLIKELY(!is_ordinary(plan, route, record, fork, &next) || route->unusual))
            break;
        uint32_t number = route->choice;
        if (successor != SUCCESSOR_FORK &&
            UNLIKELY((number = link_number(&digest->links, site, id, route)) >= STORED_FIRST_EVENT))
            break;
        if (route->moves_stack) {
            struct live_frame *moved =
                top < highest ? follow_quickly(plan, route, top, record, next, plan->stack_pointers)
                              : NULL;
            if (UNLIKELY(!moved))
                break;
            top = moved;
        }
        output[i] = (uint8_t)number;
        site = predictor_advance(sites, &site_top, &route->facts);
        successor = route->facts.successor;
        sums += map_key(route->branches, route->instructions);
        route->runs++;
    }

    thread->fork = fork;
    context->frames.count = (size_t)(top - context->frames.items) + 1;
    encoder->body.size += i;
    encoder->site = site;
    encoder->top = site_top;
    encoder->successor = successor;
    encoder->head.instructions += (uint32_t)sums;
    encoder->head.branches += sums >> 32;
    return i;
}

static void encode_quickly(struct digest *digest, struct digest_thread *thread,
                           struct log_words *log)
{
    const uint32_t *end = log->next + MIN(digest->stretch, (size_t)(log->end - log->next));
    struct batch batch;
    for (size_t taken = BATCH; taken == BATCH && scout(&digest->plan, log->next, end, &batch);
         log->next = batch.records[taken]) {
        if (digest->plan.transfers.count > CACHED_TRANSFERS)
            scout_transfers(&digest->plan, &batch);
        taken = encode_batch(digest, thread, &batch);
    }
}

bool routes_take(struct digest *digest, struct digest_thread *thread, struct log_words *log)
{
    if (!take_carefully(digest, thread, log))
        return false;
    if (digest->counts_only)
        count_quickly(digest, thread, log);
    else if (!thread->follower.loaded)
        encode_quickly(digest, thread, log);
    return true;
}

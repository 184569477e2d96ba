#include "recording/trace/log_processor_private.h"

#include "recording/trace/stack_following.h"

enum {
    BATCH = 64,                 /* records */
    CACHED_TRANSFERS = 16 << 10 /* so few are not worth fetching ahead */
};

static bool first_run(struct log_processor *processor, route_id id)
{
    if (!id || !route_table_prepare_route(&processor->table, id))
        return false;
    vector_push(&processor->touched, id);
    return true;
}

/* Hands every transfer of a route to the shadow stack, and writes the edits that replay needs. */
static void follow_slow_path(struct log_processor *processor, struct processed_thread *thread,
                             route_id id, const uint32_t *stack_pointers, fork_id next)
{
    struct route_run run = {processor->table.rows.items[id], stack_pointers, next};
    uint64_t instruction = thread_log_instructions(thread);
    for (uint32_t i = 0; i < run.route.leg_count; i++) {
        struct stack_edit edit;
        block_id block = processor->table.legs.items[run.route.first_leg + i].block;
        instruction += processor->table.shapes.items[block].count;
        bool is_edited = follow_leg(&processor->table, &thread->shadow, &run, i, &edit);
        if (is_edited)
            encoder_put_edit(&thread->encoder, i + 1, edit, thread->shadow.current);
        if (is_edited && !call_timer_is_idle(&thread->timer))
            call_timer_follow_edit(&thread->timer, edit, thread->shadow.current, instruction);
        if (thread->totals.counter)
            totals_counter_leg(thread->totals.counter,
                               trace_route_leg(processor->table.legs.items, &run.route, i),
                               is_edited ? &edit : NULL, thread->shadow.current);
    }
}

/* `choice` is the route's number in the thread's fork, or negative if it is not one of its. */
static void encode_slow_path(struct log_processor *processor, struct encoder *encoder, route_id id,
                             int choice)
{
    struct prepared_route *route = &processor->table.routes.items[id];
    if (choice < 0 || encoder->successor == SUCCESSOR_UNKNOWN) {
        encoder_put(encoder, STORED_ROUTE, id);
    } else {
        uint32_t number = encoder->successor == SUCCESSOR_FORK
                              ? (uint32_t)choice
                              : recent_links_number(&processor->links, encoder->site, id);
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

static void run_slow_path(struct log_processor *processor, struct processed_thread *thread,
                          route_id id, int choice, const uint32_t *stack_pointers, fork_id next)
{
    struct prepared_route *route = &processor->table.routes.items[id];
    route->runs++;
    if (!processor->counts_only) {
        follow_slow_path(processor, thread, id, stack_pointers, next);
        encode_slow_path(processor, &thread->encoder, id, choice);
    } else if (route->wants_targets && next) {
        map_at(&thread->tallies, map_key(id, next))->value++;
    }
    thread->fork = next;
}

bool log_processor_take_route(struct log_processor *processor, struct processed_thread *thread,
                              route_id route, const uint32_t *stack_pointers, fork_id next)
{
    if (route >= processor->table.routes.count ||
        (!processor->table.routes.items[route].runs && !first_run(processor, route)))
        return false;
    run_slow_path(processor, thread, route, -1, stack_pointers, next);
    return true;
}

/* Any record at all. The quick loops leave to this whatever is out of the ordinary. */
static bool take_slow_path(struct log_processor *processor, struct processed_thread *thread,
                           struct log_words *log)
{
    const struct route_table *table = &processor->table;
    const uint32_t *record = log->next;
    route_id id = log_head_route(*record);
    unsigned length = log_head_length(*record);
    if (id >= table->routes.count || length >= log->end - record ||
        !route_table_prepare_route(&processor->table, id))
        return false;
    const struct prepared_route *route = &table->routes.items[id];
    fork_id next = route->next ? route->next : record[length];
    /* An engine may go on in another fork at the same address, as when one is full. */
    if (length != route->length || next >= table->forks.count || !route->fork ||
        table->forks.items[route->fork].address != table->forks.items[thread->fork].address ||
        (!route->runs && !first_run(processor, id)))
        return false;
    log->next += 1 + length;
    run_slow_path(processor, thread, id, route->fork == thread->fork ? route->choice : -1,
                  record + 1, next);
    return true;
}

/* Records that lie whole in the log and name routes that exist, which are on their way to the
 * cache. */
struct batch {
    const uint32_t *records[BATCH + 1]; /* the last is where they end */
    size_t count;
};

static inline bool read_batch(const struct route_table *table, const uint32_t *record,
                              const uint32_t *end, struct batch *batch)
{
    const struct prepared_route *routes = table->routes.items;
    size_t count = 0, route_count = table->routes.count;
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

/* Of one of those records, met at `fork`: whether it can do without take_slow_path(). */
static inline bool is_ordinary(const struct route_table *table, const struct prepared_route *route,
                               const uint32_t *record, fork_id fork, fork_id *next)
{
    unsigned length = log_head_length(*record);
    *next = route->next | (record[length] & -(uint32_t)!route->next);
    return route->runs && route->length == length && route->fork == fork &&
           *next < table->forks.count;
}

static void count_fast_path(struct log_processor *processor, struct processed_thread *thread,
                            struct log_words *log)
{
    const struct route_table *table = &processor->table;
    fork_id fork = thread->fork, next;
    struct batch batch;
    for (size_t i = BATCH; i == BATCH && read_batch(table, log->next, log->end, &batch);
         log->next = batch.records[i]) {
        for (i = 0; i < batch.count; i++, fork = next) {
            route_id id = log_head_route(*batch.records[i]);
            struct prepared_route *route = &table->routes.items[id];
            if (UNLIKELY(!is_ordinary(table, route, batch.records[i], fork, &next)))
                break;
            if (route->wants_targets && next)
                map_at(&thread->tallies, map_key(id, next))->value++;
            route->runs++;
        }
    }
    thread->fork = fork;
}

/* Fetches what follow_route() will need. */
static inline void prefetch_transfers(const struct route_table *table, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct prepared_route *route =
            &table->routes.items[log_head_route(*batch->records[i])];
        uint32_t last_word = batch->records[i + 1][-1];
        __builtin_prefetch(&table->transfers.items[route->first_transfer]);
        __builtin_prefetch(&table->forks.items[last_word < table->forks.count ? last_word : 0]);
    }
}

/* Most routes always follow the same site. A number that is not below STORED_FIRST_EVENT is for
 * encode_slow_path(). */
static inline uint32_t link_number(struct recent_links *links, uint32_t site, route_id id,
                                   struct prepared_route *route)
{
    if (route->link_site != site + 1) {
        route->link_site = site + 1;
        route->link_number = (uint8_t)MIN(recent_links_number(links, site, id), STORED_FIRST_EVENT);
    }
    return route->link_number;
}

/* Gives how many of the records it took. It is compiled once with `totals` and once without. */
__attribute__((always_inline)) static inline size_t encode_batch(struct log_processor *processor,
                                                                 struct processed_thread *thread,
                                                                 const struct batch *batch,
                                                                 struct totals_counter *totals)
{
    struct encoder *encoder = &thread->encoder;
    struct context *context = thread->shadow.current;
    const struct route_table *table = &processor->table;
    /* No more than this, since a program may have a million coroutines. */
    vector_reserve(&context->frames, context->frames.count + 2 * FAST_PATH_TRANSFERS);
    struct live_frame *top = vector_last(&context->frames);
    const struct live_frame *highest = context->frames.items +
                                       MIN(context->frames.capacity, STACK_DEPTH_LIMIT) -
                                       FAST_PATH_TRANSFERS;
    uint8_t *output = buffer_room(&encoder->body, BATCH);
    uint32_t *const sites = encoder->sites, site = encoder->site, site_top = encoder->top;
    uint64_t sums = 0; /* branches, above instructions */
    uint8_t successor = encoder->successor;
    fork_id fork = thread->fork, next;
    struct hashed_route hashed[BATCH];
    uint32_t leading_site = totals ? totals_counter_site(totals) : 0;
    size_t i = 0;

    for (; i < batch->count; i++, fork = next) {
        const uint32_t *record = batch->records[i];
        route_id id = log_head_route(*record);
        struct prepared_route *route = &table->routes.items[id];
        if (UNLIKELY(!is_ordinary(table, route, record, fork, &next) || route->unusual))
            break;
        uint32_t number = route->choice;
        if (successor != SUCCESSOR_FORK &&
            UNLIKELY((number = link_number(&processor->links, site, id, route)) >=
                     STORED_FIRST_EVENT))
            break;
        if (totals) {
            hashed[i] = (struct hashed_route){
                id, transition_hash(top->hash, leading_site, totals_step(TOTAL_ROUTE, id))};
            leading_site = route->facts.site & -(uint32_t)route->leads;
        }
        if (route->moves_stack) {
            struct live_frame *moved =
                top < highest ? follow_route(table, route, top, record, next, table->stack_pointers)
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

    if (totals)
        totals_counter_routes(totals, hashed, i);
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

static void encode_fast_path(struct log_processor *processor, struct processed_thread *thread,
                             struct log_words *log)
{
    const uint32_t *end = log->next + MIN(processor->stretch, (size_t)(log->end - log->next));
    struct batch batch;
    for (size_t taken = BATCH;
         taken == BATCH && read_batch(&processor->table, log->next, end, &batch);
         log->next = batch.records[taken]) {
        if (processor->table.transfers.count > CACHED_TRANSFERS)
            prefetch_transfers(&processor->table, &batch);
        taken = thread->totals.counter
                    ? encode_batch(processor, thread, &batch, thread->totals.counter)
                    : encode_batch(processor, thread, &batch, NULL);
    }
}

bool log_processor_take_routes(struct log_processor *processor, struct processed_thread *thread,
                               struct log_words *log)
{
    /* After a stamp the path goes on as it was. */
    const uint32_t *first = log->next;
    if (thread->encoder.successor != SUCCESSOR_UNKNOWN && thread->encoder.needs_stop &&
        !thread->shadow.loaded)
        encode_fast_path(processor, thread, log);
    if (log->next != first)
        return true;
    if (!take_slow_path(processor, thread, log))
        return false;
    if (processor->counts_only)
        count_fast_path(processor, thread, log);
    else if (!thread->shadow.loaded)
        encode_fast_path(processor, thread, log);
    return true;
}

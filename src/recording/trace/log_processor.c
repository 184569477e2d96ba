#include "recording/trace/log_processor.h"

#include "base/clock.h"
#include "base/memory.h"
#include "recording/trace/log_processor_private.h"
#include "recording/trace/stack_following.h"

enum {
    CHUNK_SIZE = 4 << 20, /* before compression */
    FEWEST_CHUNK_BRANCHES = 64 << 10,
    SHORT_STRETCH = 1 << 10,
    LONG_STRETCH = 64 << 10,
    COMPRESSION_LEVEL = 3,
    TIMINGS_COMPRESSION_LEVEL = 1, /* times are mostly noise */
    MOST_SEPARATE_TALLIES = 1 << 20,
};

void log_processor_init(struct log_processor *processor, const struct trace_sink_options *options,
                        struct processor_commons *commons)
{
    processor->commons = commons;
    processor->links.all = &commons->links;
    route_table_init(&processor->table, options->stack_pointers);
    processor->counts_only = options->counts;
    processor->keeps_totals = !options->last;
    processor->start_time = options->start_time;
    processor->trigger = options->trigger;
    processor->chunk_branches =
        options->last ? MAX(options->last, FEWEST_CHUNK_BRANCHES) : UINT64_MAX;
    processor->stretch = options->last ? SHORT_STRETCH : LONG_STRETCH;
    processor->packer = chunk_packer_create(COMPRESSION_LEVEL);
    chunk_packer_favour_long_matches(processor->packer);
    processor->timings_packer = chunk_packer_create(TIMINGS_COMPRESSION_LEVEL);
}

void packed_chunk_vector_deinit(packed_chunk_vector *chunks)
{
    vector_for_each(chunk, chunks)
        buffer_deinit(&chunk->bytes);
    vector_deinit(chunks);
}

struct processed_thread *processed_thread_create(const struct trace_sink_options *options,
                                                 thread_id id)
{
    struct processed_thread *thread = MEMORY_NEW(struct processed_thread);
    shadow_stack_init(&thread->shadow, options->stack_pointers);
    thread->encoder.head.thread = id;
    thread->totals.credit = options->totals_credit;
    return thread;
}

static void thread_destroy(struct processed_thread *thread)
{
    shadow_stack_deinit(&thread->shadow);
    encoder_deinit(&thread->encoder);
    totals_budget_deinit(&thread->totals);
    call_timer_deinit(&thread->timer);
    map_deinit(&thread->tallies);
    free(thread);
}

void log_processor_deinit(struct log_processor *processor)
{
    vector_deinit(&processor->threads);
    route_table_deinit(&processor->table);
    chunk_packer_destroy(processor->packer);
    chunk_packer_destroy(processor->timings_packer);
    vector_deinit(&processor->touched);
    vector_deinit(&processor->tallies);
    map_for_each(pool, &processor->pools) {
        map_deinit(pool->pointer);
        free(pool->pointer);
    }
    map_deinit(&processor->pools);
    packed_chunk_vector_deinit(&processor->chunks);
    error_destroy(processor->error);
}

void log_processor_add_thread(struct log_processor *processor, struct processed_thread *thread)
{
    if (thread->totals.counter)
        thread->totals.counter->table = &processor->table;
    thread->position = processor->threads.count;
    vector_push(&processor->threads, thread);
}

/* With --counts, routes count for one thread at a time. */
static void count_for(struct log_processor *processor, struct processed_thread *thread)
{
    if (!processor->counts_only || processor->running == thread)
        return;
    vector_for_each(id, &processor->touched) {
        struct prepared_route *route = &processor->table.routes.items[*id];
        map_at(&processor->running->tallies, map_key(*id, 0))->value += route->runs;
        route->runs = 0;
    }
    processor->touched.count = 0;
    processor->running = thread;
}

void log_processor_remove_thread(struct log_processor *processor, struct processed_thread *thread)
{
    if (processor->running == thread)
        count_for(processor, NULL);
    struct processed_thread *last = *vector_last(&processor->threads);
    processor->threads.items[last->position = thread->position] = last;
    processor->threads.count--;
}

static int compare_tallies(const void *first, const void *second)
{
    const struct trace_tally *a = first, *b = second;
    return COMPARE(map_key(a->route, a->target), map_key(b->route, b->target));
}

static void list_tallies(thread_id thread, const struct map *counts, tally_vector *tallies)
{
    size_t first = tallies->count;
    map_for_each(entry, counts)
        vector_push(tallies, (struct trace_tally){thread, (route_id)(entry->key >> 32),
                                                  (fork_id)entry->key, entry->value});
    if (tallies->count > first)
        qsort(tallies->items + first, tallies->count - first, sizeof(*tallies->items),
              compare_tallies);
}

void log_processor_list_tallies(struct log_processor *processor, tally_vector *tallies)
{
    count_for(processor, NULL);
    vector_for_each(id, &processor->touched)
        vector_push(tallies, (struct trace_tally){
                                 .route = *id, .count = processor->table.routes.items[*id].runs});
    vector_for_each(tally, &processor->tallies)
        vector_push(tallies, *tally);
    map_for_each(pool, &processor->pools)
        list_tallies((thread_id)pool->key, pool->pointer, tallies);
    vector_for_each(thread, &processor->threads)
        list_tallies((*thread)->encoder.head.thread, &(*thread)->tallies, tallies);
}

static void keep_tallies(struct log_processor *processor, const struct processed_thread *thread,
                         thread_id pool_owner)
{
    thread_id id = thread->encoder.head.thread;
    if (processor->commons->separate_tallies < MOST_SEPARATE_TALLIES || pool_owner == id) {
        processor->commons->separate_tallies += thread->tallies.count;
        list_tallies(id, &thread->tallies, &processor->tallies);
        return;
    }
    struct map_entry *pool = map_at(&processor->pools, pool_owner);
    if (!pool->pointer)
        pool->pointer = MEMORY_NEW(struct map);
    map_for_each(entry, &thread->tallies)
        map_at(pool->pointer, entry->key)->value += entry->value;
    processor->pooled_threads++;
}

/* Says where the last route led, unless that is said already. */
static void put_stop(struct log_processor *processor, struct processed_thread *thread)
{
    struct encoder *encoder = &thread->encoder;
    if (!encoder->needs_stop)
        return;
    block_id block = processor->table.forks.items[thread->fork].block;
    encoder_put(encoder, STORED_STOP, block);
    encoder->needs_stop = false;
    if (thread->totals.counter)
        totals_counter_stop(thread->totals.counter, block);
}

/* A chunk that is opened later begins with the whole stack anyway. */
static void put_edit(struct processed_thread *thread, struct stack_edit edit)
{
    if (!encoder_is_open(&thread->encoder))
        return;
    encoder_put_edit(&thread->encoder, EDIT_NOW, edit, thread->shadow.current);
    if (thread->totals.counter)
        totals_counter_edit(thread->totals.counter, edit, thread->shadow.current);
}

static void put_totals(struct log_processor *processor, struct processed_thread *thread)
{
    struct packed_chunk chunk = {0};
    if (totals_budget_pack(&thread->totals, processor->packer, &chunk.bytes))
        vector_push(&processor->chunks, chunk);
}

/* They come after their part of the path, so that --last keeps or drops both. */
static void put_timings(struct log_processor *processor, struct processed_thread *thread)
{
    struct packed_chunk chunk = {.head.thread = thread->encoder.head.thread};
    if (timings_pack(&thread->timer.output, chunk.head.thread, processor->timings_packer,
                     &chunk.bytes))
        vector_push(&processor->chunks, chunk);
}

static void open_chunk(struct log_processor *processor, struct processed_thread *thread)
{
    encoder_open(&thread->encoder, thread->shadow.current, thread->time);
    if (processor->keeps_totals)
        totals_budget_open_chunk(&thread->totals, &processor->table, thread->shadow.current,
                                 processor->start_time);
}

static void close_chunk(struct log_processor *processor, struct processed_thread *thread)
{
    if (!encoder_is_open(&thread->encoder))
        return put_timings(processor, thread);
    put_stop(processor, thread);
    thread->encoder.head.end_time = MAX(thread->encoder.head.end_time, thread->time);
    size_t routes = thread->encoder.body.size; /* nearly all take a byte */
    struct packed_chunk chunk = {0};
    chunk.head = encoder_close(&thread->encoder, processor->packer, &chunk.bytes);
    vector_push(&processor->chunks, chunk);
    put_timings(processor, thread);
    if (totals_budget_close_chunk(&thread->totals, &chunk.head, routes, processor->start_time))
        put_totals(processor, thread);
}

void log_processor_flush(struct log_processor *processor)
{
    vector_for_each(thread, &processor->threads) {
        bool is_idle = !encoder_is_open(&(*thread)->encoder);
        close_chunk(processor, *thread);
        put_totals(processor, *thread);
        if (is_idle) { /* so it needs no memory */
            encoder_deinit(&(*thread)->encoder);
            totals_budget_deinit(&(*thread)->totals);
        }
    }
}

void log_processor_end_thread(struct log_processor *processor, struct processed_thread *thread,
                              uint64_t time, thread_id pool_owner)
{
    thread->time = thread->failed ? thread->time : MAX(thread->time, time);
    call_timer_finish(&thread->timer, thread->time, thread_log_instructions(thread));
    close_chunk(processor, thread);
    put_totals(processor, thread);
    log_processor_remove_thread(processor, thread);
    keep_tallies(processor, thread, pool_owner);
    thread_destroy(thread);
}

static void fail(struct log_processor *processor, struct processed_thread *thread,
                 const char *reason)
{
    thread->failed = true;
    if (!processor->error)
        processor->error = error_create("a thread's log makes no sense: %s", reason);
}

/* Entries and times are written only when a route follows them. */
static void prepare_for_route(struct log_processor *processor, struct processed_thread *thread)
{
    struct encoder *encoder = &thread->encoder;
    if (processor->counts_only) {
        count_for(processor, thread);
        if (trace_entry_may_begin_function(thread->entry))
            map_at(&thread->tallies, map_key(0, thread->fork))->value++;
    } else {
        if (encoder->body.size >= CHUNK_SIZE || thread->timer.output.body.size >= CHUNK_SIZE ||
            encoder->head.branches >= processor->chunk_branches)
            close_chunk(processor, thread);
        if (!encoder_is_open(encoder))
            open_chunk(processor, thread);
        if (thread->entry || thread->time - encoder->head.end_time >= NS_PER_MS)
            encoder_put_time(encoder, thread->time);
        if (thread->entry)
            encoder_put(encoder, STORED_ENTRY, thread->entry);
        totals_budget_check(&thread->totals);
        if (thread->totals.counter)
            totals_counter_prepare(thread->totals.counter, encoder->head.end_time, thread->entry);
    }
    thread->entry = ENTRY_NONE;
}

static void take_stamp(struct log_processor *processor, struct processed_thread *thread,
                       const uint32_t *record, const struct tick_scale *scale, uint64_t limit)
{
    if (processor->counts_only)
        return;
    struct call_timer *timer = &thread->timer;
    const union stamp *stamp = (const union stamp *)record;
    if (!stamp_is_whole(stamp))
        return fail(processor, thread, "it holds an unknown event");
    uint64_t time = stamp->is.kind == STAMP_TEXT ? 0 : scaled_time(scale, stamp->at.time, limit);
    thread->time = MAX(thread->time, time);
    timer->scale = *scale;
    timer->trigger = processor->triggered_at ? 0 : processor->trigger;
    call_timer_take(timer, stamp, time, thread->shadow.current, thread_log_instructions(thread));
    processor->triggered_at = processor->triggered_at ?: timer->triggered_at;
    thread->failed |= processor->triggered_at && thread->time >= processor->triggered_at;
}

static void take_event(struct log_processor *processor, struct processed_thread *thread,
                       struct log_words *log, const struct tick_scale *scale, uint64_t limit)
{
    const uint32_t *record = log->next;
    if (!*record)
        return fail(processor, thread, "it holds an unknown event");
    if (log->end - record <= log_head_length(*record))
        return fail(processor, thread, "it ends inside an event");
    log->next += 1 + log_head_length(*record);
    if (*record == LOG_KERNEL) {
        uint64_t time = scaled_time(scale, map_key(record[2], record[1]), limit);
        thread->time = MAX(thread->time, time);
        thread->entry = thread->entry ? thread->entry : ENTRY_KERNEL;
    } else if (*record == LOG_STACK) {
        follow_stack_load(&thread->shadow, record[1]);
    } else {
        take_stamp(processor, thread, record, scale, limit);
    }
}

void log_processor_take(struct log_processor *processor, struct processed_thread *thread,
                        const uint32_t *words, size_t size, const struct tick_scale *scale,
                        uint64_t time)
{
    struct log_words log = {words, words + size / LOG_WORD_SIZE};
    thread->failed |= processor->triggered_at && thread->time >= processor->triggered_at;
    while (log.next < log.end && !thread->failed) {
        if (!log_head_route(*log.next)) {
            take_event(processor, thread, &log, scale, time);
            continue;
        }
        prepare_for_route(processor, thread);
        if (!log_processor_take_routes(processor, thread, &log))
            fail(processor, thread, "it takes a route that does not exist");
    }
    if (size % LOG_WORD_SIZE)
        fail(processor, thread, "it ends inside a word");
}

void log_processor_cut(struct log_processor *processor, struct processed_thread *thread,
                       route_id route, const uint32_t *stack_pointers, fork_id next)
{
    if (thread->failed)
        return;
    if (route) {
        prepare_for_route(processor, thread);
        if (!log_processor_take_route(processor, thread, route, stack_pointers, next))
            fail(processor, thread, "it is cut in a route that does not exist");
    }
    thread->fork = next;
}

void log_processor_enter(struct log_processor *processor, struct processed_thread *thread,
                         const struct trace_arrival *arrival)
{
    if (arrival->fork >= processor->table.forks.count)
        fail(processor, thread, "it enters a fork that does not exist");
    if (thread->failed)
        return;
    if (arrival->entry)
        put_stop(processor, thread);
    thread->encoder.successor = SUCCESSOR_UNKNOWN;
    struct stack_edit edit;
    if (!processor->counts_only &&
        follow_arrival(&processor->table, &thread->shadow, thread->fork, arrival, &edit)) {
        put_edit(thread, edit);
        call_timer_follow_edit(&thread->timer, edit, thread->shadow.current,
                               thread_log_instructions(thread));
    }
    thread->fork = arrival->fork;
    thread->time = MAX(thread->time, arrival->time);

    enum trace_entry entry = arrival->entry;
    if (entry == ENTRY_START && thread->inherited)
        entry = ENTRY_KERNEL;
    else if (entry == ENTRY_START && thread->shadow.began_inside)
        entry = ENTRY_GAP;
    if (entry && (entry != ENTRY_KERNEL || !thread->entry))
        thread->entry = (uint8_t)entry;
}

void log_processor_resume(struct log_processor *processor, struct processed_thread *thread,
                          const struct trace_arrival *arrival, uint32_t context,
                          const struct caller_frames *callers)
{
    put_stop(processor, thread);
    thread->encoder.successor = SUCCESSOR_UNKNOWN;
    thread->fork = arrival->fork;
    thread->time = MAX(thread->time, arrival->time);
    thread->entry = (uint8_t)arrival->entry;
    if (processor->counts_only)
        return;
    shadow_stack_deinit(&thread->shadow);
    shadow_stack_init(&thread->shadow, processor->table.stack_pointers);
    thread->shadow.current->id = context;
    thread->shadow.next_id = context + 1;
    follow_seed(&thread->shadow, callers);
    put_edit(thread, (struct stack_edit){.switched = true});
}

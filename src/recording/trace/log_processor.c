#include "recording/trace/log_processor.h"

#include "base/clock.h"
#include "base/memory.h"
#include "recording/trace/log_processor_private.h"

enum {
    CHUNK_SIZE = 4 << 20, /* before compression */
    FEWEST_CHUNK_BRANCHES = 64 << 10,
    SHORT_STRETCH = 1 << 10,
    LONG_STRETCH = 64 << 10,
    COMPRESSION_LEVEL = 3,
    MOST_SEPARATE_TALLIES = 1 << 20,
};

void digest_init(struct digest *digest, const struct trace_sink_options *options)
{
    digest->plan.stack_pointers = options->stack_pointers;
    vector_resize(&digest->plan.transfers, 1); /* so that a route with none points somewhere */
    digest->counts_only = options->counts;
    digest->chunk_branches = options->last ? MAX(options->last, FEWEST_CHUNK_BRANCHES) : UINT64_MAX;
    digest->stretch = options->last ? SHORT_STRETCH : LONG_STRETCH;
    digest->packer = chunk_packer_create(COMPRESSION_LEVEL);
    chunk_packer_favour_long_matches(digest->packer);
}

void packed_chunk_vector_deinit(packed_chunk_vector *chunks)
{
    vector_for_each(chunk, chunks)
        buffer_deinit(&chunk->bytes);
    vector_deinit(chunks);
}

static void thread_destroy(struct digest_thread *thread)
{
    follower_deinit(&thread->follower);
    encoder_deinit(&thread->encoder);
    map_deinit(&thread->tallies);
    free(thread);
}

void digest_deinit(struct digest *digest)
{
    vector_for_each(thread, &digest->threads)
        thread_destroy(*thread);
    vector_deinit(&digest->threads);
    plan_deinit(&digest->plan);
    chunk_packer_destroy(digest->packer);
    link_book_deinit(&digest->links);
    vector_deinit(&digest->touched);
    vector_deinit(&digest->tallies);
    map_for_each(pool, &digest->pools) {
        map_deinit(pool->pointer);
        free(pool->pointer);
    }
    map_deinit(&digest->pools);
    packed_chunk_vector_deinit(&digest->chunks);
    error_destroy(digest->error);
}

void digest_begin_thread(struct digest *digest, struct digest_thread *thread, thread_id id)
{
    follower_init(&thread->follower, digest->plan.stack_pointers);
    thread->encoder.head.thread = id;
    thread->position = digest->threads.count;
    vector_push(&digest->threads, thread);
}

/* With --counts, routes count for one thread at a time. */
static void count_for(struct digest *digest, struct digest_thread *thread)
{
    if (!digest->counts_only || digest->running == thread)
        return;
    vector_for_each(id, &digest->touched) {
        struct plan_route *route = &digest->plan.routes.items[*id];
        map_at(&digest->running->tallies, map_key(*id, 0))->value += route->runs;
        route->runs = 0;
    }
    digest->touched.count = 0;
    digest->running = thread;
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

void digest_list_tallies(struct digest *digest, tally_vector *tallies)
{
    count_for(digest, NULL);
    vector_for_each(id, &digest->touched)
        vector_push(tallies, (struct trace_tally){.route = *id,
                                                  .count = digest->plan.routes.items[*id].runs});
    vector_for_each(tally, &digest->tallies)
        vector_push(tallies, *tally);
    map_for_each(pool, &digest->pools)
        list_tallies((thread_id)pool->key, pool->pointer, tallies);
    vector_for_each(thread, &digest->threads)
        list_tallies((*thread)->encoder.head.thread, &(*thread)->tallies, tallies);
}

static void keep_tallies(struct digest *digest, const struct digest_thread *thread, thread_id heir)
{
    thread_id id = thread->encoder.head.thread;
    if (digest->tallies.count < MOST_SEPARATE_TALLIES || heir == id) {
        list_tallies(id, &thread->tallies, &digest->tallies);
        return;
    }
    struct map_entry *pool = map_at(&digest->pools, heir);
    if (!pool->pointer)
        pool->pointer = MEMORY_NEW(struct map);
    map_for_each(entry, &thread->tallies)
        map_at(pool->pointer, entry->key)->value += entry->value;
    digest->pooled_threads++;
}

/* Says where the last route led, unless that is said already. */
static void put_stop(struct digest *digest, struct digest_thread *thread)
{
    struct encoder *encoder = &thread->encoder;
    if (encoder->needs_stop)
        encoder_put(encoder, STORED_STOP, digest->plan.forks.items[thread->fork].block);
    encoder->needs_stop = false;
}

static void close_chunk(struct digest *digest, struct digest_thread *thread)
{
    if (!encoder_is_open(&thread->encoder))
        return;
    put_stop(digest, thread);
    thread->encoder.head.end_time = MAX(thread->encoder.head.end_time, thread->time);
    struct packed_chunk chunk = {0};
    chunk.head = encoder_close(&thread->encoder, digest->packer, &chunk.bytes);
    vector_push(&digest->chunks, chunk);
}

void digest_flush(struct digest *digest)
{
    vector_for_each(thread, &digest->threads) {
        if (encoder_is_open(&(*thread)->encoder))
            close_chunk(digest, *thread);
        else
            encoder_deinit(&(*thread)->encoder); /* an idle thread needs no buffer */
    }
}

void digest_end_thread(struct digest *digest, struct digest_thread *thread, uint64_t time,
                       thread_id heir)
{
    thread->time = MAX(thread->time, time);
    close_chunk(digest, thread);
    if (digest->running == thread)
        count_for(digest, NULL);
    keep_tallies(digest, thread, heir);
    struct digest_thread *last = *vector_last(&digest->threads);
    digest->threads.items[last->position = thread->position] = last;
    digest->threads.count--;
    thread_destroy(thread);
}

static void fail(struct digest *digest, struct digest_thread *thread, const char *reason)
{
    thread->failed = true;
    if (!digest->error)
        digest->error = error_create("a thread's log makes no sense: %s", reason);
}

/* Entries and times are written only when a route follows them. */
static void prepare_for_route(struct digest *digest, struct digest_thread *thread)
{
    struct encoder *encoder = &thread->encoder;
    if (digest->counts_only) {
        count_for(digest, thread);
        if (trace_entry_may_begin_function(thread->entry))
            map_at(&thread->tallies, map_key(0, thread->fork))->value++;
    } else {
        if (encoder->body.size >= CHUNK_SIZE || encoder->head.branches >= digest->chunk_branches)
            close_chunk(digest, thread);
        if (!encoder_is_open(encoder))
            encoder_open(encoder, thread->follower.current, thread->time);
        if (thread->entry || thread->time - encoder->head.end_time >= NS_PER_MS)
            encoder_put_time(encoder, thread->time);
        if (thread->entry)
            encoder_put(encoder, STORED_ENTRY, thread->entry);
    }
    thread->entry = ENTRY_NONE;
}

static uint64_t scaled_time(const struct tick_scale *scale, uint64_t ticks, uint64_t limit)
{
    if (scale->ns_per_tick == 0)
        return MIN(ticks, limit);
    double elapsed = (double)(int64_t)(ticks - scale->ticks) * scale->ns_per_tick;
    if (elapsed <= 0 || limit <= scale->time)
        return MIN(scale->time, limit);
    return elapsed < (double)(limit - scale->time) ? scale->time + (uint64_t)elapsed : limit;
}

static void take_event(struct digest *digest, struct digest_thread *thread, struct log_words *log,
                       const struct tick_scale *scale, uint64_t limit)
{
    const uint32_t *record = log->next;
    if (*record != LOG_KERNEL && *record != LOG_STACK)
        return fail(digest, thread, "it holds an unknown event");
    if (log->end - record <= log_head_length(*record))
        return fail(digest, thread, "it ends inside an event");
    log->next += 1 + log_head_length(*record);
    if (*record == LOG_KERNEL) {
        uint64_t time = scaled_time(scale, map_key(record[2], record[1]), limit);
        thread->time = MAX(thread->time, time);
        thread->entry = thread->entry ? thread->entry : ENTRY_KERNEL;
    } else {
        thread->follower.loaded_pointer = record[1];
        thread->follower.loaded = thread->follower.has_stack_pointers;
    }
}

void digest_log(struct digest *digest, struct digest_thread *thread, const uint32_t *words,
                size_t size, const struct tick_scale *scale, uint64_t time)
{
    struct log_words log = {words, words + size / LOG_WORD_SIZE};
    while (log.next < log.end && !thread->failed) {
        if (!log_head_route(*log.next)) {
            take_event(digest, thread, &log, scale, time);
            continue;
        }
        prepare_for_route(digest, thread);
        if (!routes_take(digest, thread, &log))
            fail(digest, thread, "it takes a route that does not exist");
    }
    if (size % LOG_WORD_SIZE)
        fail(digest, thread, "it ends inside a word");
    thread->time = MAX(thread->time, time);
}

void digest_cut(struct digest *digest, struct digest_thread *thread, route_id route,
                const uint32_t *stack_pointers, fork_id next)
{
    if (thread->failed)
        return;
    if (route) {
        prepare_for_route(digest, thread);
        if (!routes_take_one(digest, thread, route, stack_pointers, next))
            fail(digest, thread, "it is cut in a route that does not exist");
    }
    thread->fork = next;
}

static struct stack_edit push_handler(struct digest *digest, struct digest_thread *thread,
                                      const struct trace_arrival *arrival)
{
    const struct context *context = thread->follower.current;
    if (context->frames.count > STACK_DEPTH_LIMIT)
        return follower_lose_track(&thread->follower);
    /* Without a stack pointer, just under the frame that was interrupted is the best guess. */
    uint32_t below = vector_last(&context->frames)->slot - 1;
    struct live_frame frame = {
        .frame = frame_of_interruption(digest->plan.forks.items[thread->fork].block),
        .address = digest->plan.forks.items[thread->fork].address,
        .slot = arrival->stack_pointer ? (uint32_t)arrival->stack_pointer + 8 : below,
        .outer = arrival->interrupted_stack_pointer
                     ? (uint32_t)arrival->interrupted_stack_pointer - 1
                     : below,
    };
    follower_push(&thread->follower, frame);
    return (struct stack_edit){.push = frame.frame};
}

static void edit_on_entry(struct digest *digest, struct digest_thread *thread,
                          const struct trace_arrival *arrival)
{
    struct stack_edit edit;
    if (arrival->entry == ENTRY_HANDLER)
        edit = push_handler(digest, thread, arrival);
    else if (arrival->entry == ENTRY_SIGRETURN)
        edit = follower_leave_handler(&thread->follower, (uint32_t)arrival->stack_pointer);
    else if (arrival->entry == ENTRY_GAP)
        edit = follower_lose_track(&thread->follower);
    else
        return;
    if (encoder_is_open(&thread->encoder))
        encoder_put_edit(&thread->encoder, EDIT_NOW, edit, thread->follower.current);
}

void digest_enter(struct digest *digest, struct digest_thread *thread,
                  const struct trace_arrival *arrival)
{
    if (arrival->fork >= digest->plan.forks.count)
        fail(digest, thread, "it enters a fork that does not exist");
    if (thread->failed)
        return;
    if (arrival->entry)
        put_stop(digest, thread);
    thread->encoder.successor = SUCCESSOR_UNKNOWN;
    if (!digest->counts_only)
        edit_on_entry(digest, thread, arrival);
    thread->fork = arrival->fork;
    thread->time = MAX(thread->time, arrival->time);

    enum trace_entry entry = arrival->entry;
    if (entry == ENTRY_START && thread->inherited)
        entry = ENTRY_KERNEL;
    else if (entry == ENTRY_START && thread->follower.began_inside)
        entry = ENTRY_GAP;
    if (entry && (entry != ENTRY_KERNEL || !thread->entry))
        thread->entry = (uint8_t)entry;
}

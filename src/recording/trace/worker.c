#include "recording/trace/worker.h"

#include "base/helper_thread.h"
#include "base/memory.h"

enum {
    BATCH_SIZE = 256 << 10,
    BATCH_COUNT = 64
};

struct worker {
    struct log_processor processor; /* the worker's thread's alone */
    pthread_t thread;
    bool has_thread, tried_thread;

    /* A ring. The sink fills batch `handed`; those from `done` up to it are the worker's. */
    struct buffer batches[BATCH_COUNT];
    VECTOR(struct buffer) spares; /* the last is the warmest */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t handed, done;
    bool stopping;
    struct worker_results results;
};

void worker_results_deinit(struct worker_results *results)
{
    packed_chunk_vector_deinit(&results->chunks);
    vector_deinit(&results->links);
    vector_deinit(&results->tallies);
    error_destroy(results->error);
}

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static void carry_out(struct log_processor *processor, const struct work_item *item,
                      struct worker_results *results)
{
    const void *payload = item + 1;
    size_t size = item->payload_size;
    struct caller_frames callers = work_item_callers(item, payload);
    switch (item->kind) {
    case WORK_SHAPES:
    case WORK_LEGS:
    case WORK_ROUTES:
    case WORK_FORKS:
        work_item_add_rows(item, payload, &processor->table);
        break;
    case WORK_BEGIN:
        log_processor_begin_thread(processor, item->thread, item->id);
        break;
    case WORK_END:
        log_processor_end_thread(processor, item->thread, item->time, item->id);
        break;
    case WORK_SEED:
        follow_seed(&item->thread->shadow, &callers);
        break;
    case WORK_INHERIT:
        shadow_stack_copy(&item->thread->shadow, &item->parent->shadow);
        item->thread->inherited = true;
        break;
    case WORK_LOG:
        log_processor_take(processor, item->thread, payload, size, &item->scale, item->time);
        if (!item->continues && !item->thread->failed)
            item->thread->time = MAX(item->thread->time, item->time);
        break;
    case WORK_CUT:
        log_processor_cut(processor, item->thread, item->id, size ? payload : NULL, item->fork);
        break;
    case WORK_ENTER:
        log_processor_enter(processor, item->thread, &item->arrival);
        break;
    case WORK_RESUME:
        log_processor_resume(processor, item->thread, &item->arrival, item->id, &callers);
        break;
    case WORK_FLUSH:
        log_processor_flush(processor);
        results->tallies.count = 0;
        if (item->id)
            log_processor_list_tallies(processor, &results->tallies);
        results->pooled_threads = processor->pooled_threads;
        results->flushes++;
        break;
    }
}

static void publish(struct worker *worker, struct worker_results *fresh)
{
    struct log_processor *processor = &worker->processor;
    struct worker_results *results = &worker->results;
    vector_for_each(chunk, &processor->chunks)
        vector_push(&results->chunks, *chunk);
    vector_for_each(link, &processor->links.unsent)
        vector_push(&results->links, *link);
    processor->chunks.count = processor->links.unsent.count = 0;
    results->error = error_first(results->error, TAKE(processor->error));
    results->triggered |= processor->triggered_at != 0;
    if (fresh->flushes) {
        vector_deinit(&results->tallies);
        results->tallies = fresh->tallies;
        results->pooled_threads = fresh->pooled_threads;
        results->flushes += fresh->flushes;
    }
}

/* Called with the lock held, which it lets go of meanwhile. */
static void work_on_batch(struct worker *worker)
{
    struct buffer *batch = &worker->batches[worker->done % BATCH_COUNT];
    struct worker_results fresh = {0};
    pthread_mutex_unlock(&worker->lock);
    for (size_t offset = 0; offset < batch->size;) {
        const struct work_item *item = (const struct work_item *)(batch->bytes + offset);
        carry_out(&worker->processor, item, &fresh);
        offset += sizeof(*item) + padded(item->payload_size);
    }
    batch->size = 0;
    pthread_mutex_lock(&worker->lock);
    publish(worker, &fresh);
    vector_push(&worker->spares, *batch);
    *batch = (struct buffer){0};
    worker->done++;
    pthread_cond_broadcast(&worker->changed);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping || worker->done < worker->handed) {
        if (worker->done < worker->handed)
            work_on_batch(worker);
        else
            pthread_cond_wait(&worker->changed, &worker->lock);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

/* If no thread can be had, the caller does the work. */
static void start_thread(struct worker *worker)
{
    worker->has_thread = !helper_thread_start(&worker->thread, work, worker);
    worker->tried_thread = true;
}

struct worker *worker_create(const struct trace_sink_options *options)
{
    struct worker *worker = MEMORY_NEW(struct worker);
    log_processor_init(&worker->processor, options);
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);
    return worker;
}

void worker_destroy(struct worker *worker)
{
    worker_hand_over(worker, true);
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    if (worker->has_thread)
        pthread_join(worker->thread, NULL);
    for (size_t i = 0; i < BATCH_COUNT; i++)
        buffer_deinit(&worker->batches[i]);
    vector_for_each(spare, &worker->spares)
        buffer_deinit(spare);
    vector_deinit(&worker->spares);
    worker_results_deinit(&worker->results);
    log_processor_deinit(&worker->processor);
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

void worker_hand_over(struct worker *worker, bool wait)
{
    if (!worker->tried_thread && !wait)
        start_thread(worker);
    pthread_mutex_lock(&worker->lock);
    if (worker->batches[worker->handed % BATCH_COUNT].size) {
        worker->handed++;
        pthread_cond_broadcast(&worker->changed);
    }
    while (!worker->has_thread && worker->done < worker->handed)
        work_on_batch(worker);
    /* Once the ring is full, let a good part of it drain, so that both sides sleep less often. */
    uint64_t backlog = wait ? 0 : BATCH_COUNT * 3 / 4;
    if (wait || worker->handed - worker->done == BATCH_COUNT)
        while (worker->handed - worker->done > backlog)
            pthread_cond_wait(&worker->changed, &worker->lock);
    struct buffer *next = &worker->batches[worker->handed % BATCH_COUNT];
    if (!next->capacity && worker->spares.count)
        *next = worker->spares.items[--worker->spares.count];
    pthread_mutex_unlock(&worker->lock);
}

void *worker_queue(struct worker *worker, const struct work_item *item)
{
    if (worker->batches[worker->handed % BATCH_COUNT].size >= BATCH_SIZE)
        worker_hand_over(worker, false);
    struct buffer *batch = &worker->batches[worker->handed % BATCH_COUNT];
    size_t size = sizeof(*item) + padded(item->payload_size);
    struct work_item *place = (struct work_item *)buffer_room(batch, size);
    batch->size += size;
    *place = *item;
    return place + 1;
}

void worker_collect(struct worker *worker, struct worker_results *results)
{
    pthread_mutex_lock(&worker->lock);
    *results = worker->results;
    worker->results = (struct worker_results){0};
    pthread_mutex_unlock(&worker->lock);
}

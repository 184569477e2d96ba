#include "recording/trace/worker.h"

#include "base/memory.h"
#include <pthread.h>
#include <signal.h>

enum {
    BATCH_SIZE = 256 << 10,
    BATCH_COUNT = 64
};

struct worker {
    struct digest digest; /* the worker's thread's alone */
    pthread_t thread;
    bool has_thread, tried_thread;

    /* A ring. The sink fills batch `handed`; those from `done` up to it are the worker's. */
    struct buffer batches[BATCH_COUNT];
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

static void seed(struct digest_thread *thread, const struct order *order, const void *payload)
{
    const struct live_frame *frames = payload;
    for (size_t i = 0; i < order->payload_size / sizeof(*frames); i++)
        follower_push(&thread->follower, frames[i]);
    thread->follower.current->cut = !order->id;
    thread->follower.began_inside = true;
}

static void set_forks(struct plan *plan, const struct order *order, const struct trace_fork *forks)
{
    for (uint32_t i = 0; i < order->payload_size / sizeof(*forks); i++)
        plan_set_fork(plan, order->id + i, forks[i]);
}

static void carry_out(struct digest *digest, const struct order *order,
                      struct worker_results *results)
{
    const void *payload = order + 1;
    size_t size = order->payload_size;
    switch (order->kind) {
    case ORDER_SHAPES:
        plan_add_shapes(&digest->plan, payload, size / sizeof(struct block_shape));
        break;
    case ORDER_LEGS:
        plan_add_legs(&digest->plan, payload, size / sizeof(struct trace_leg));
        break;
    case ORDER_ROUTES:
        plan_add_routes(&digest->plan, payload, size / sizeof(struct trace_route));
        break;
    case ORDER_FORKS:
        set_forks(&digest->plan, order, payload);
        break;
    case ORDER_BEGIN:
        digest_begin_thread(digest, order->thread, order->id);
        break;
    case ORDER_END:
        digest_end_thread(digest, order->thread, order->time, order->id);
        break;
    case ORDER_SEED:
        seed(order->thread, order, payload);
        break;
    case ORDER_INHERIT:
        follower_copy(&order->thread->follower, &order->parent->follower);
        order->thread->inherited = true;
        break;
    case ORDER_LOG:
        digest_log(digest, order->thread, payload, size, &order->scale, order->time);
        break;
    case ORDER_CUT:
        digest_cut(digest, order->thread, order->id, size ? payload : NULL, order->fork);
        break;
    case ORDER_ENTER:
        digest_enter(digest, order->thread, &order->arrival);
        break;
    case ORDER_FLUSH:
        digest_flush(digest);
        results->tallies.count = 0;
        if (order->id)
            digest_list_tallies(digest, &results->tallies);
        results->pooled_threads = digest->pooled_threads;
        results->flushes++;
        break;
    }
}

static void publish(struct worker *worker, struct worker_results *fresh)
{
    struct digest *digest = &worker->digest;
    struct worker_results *results = &worker->results;
    vector_for_each(chunk, &digest->chunks)
        vector_push(&results->chunks, *chunk);
    vector_for_each(link, &digest->links.unsent)
        vector_push(&results->links, *link);
    digest->chunks.count = digest->links.unsent.count = 0;
    results->error = error_first(results->error, TAKE(digest->error));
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
        const struct order *order = (const struct order *)(batch->bytes + offset);
        carry_out(&worker->digest, order, &fresh);
        offset += sizeof(*order) + padded(order->payload_size);
    }
    batch->size = 0;
    pthread_mutex_lock(&worker->lock);
    publish(worker, &fresh);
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
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    worker->has_thread = pthread_create(&worker->thread, NULL, work, worker) == 0;
    worker->tried_thread = true;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

struct worker *worker_create(const struct trace_sink_options *options)
{
    struct worker *worker = MEMORY_NEW(struct worker);
    digest_init(&worker->digest, options);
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
    worker_results_deinit(&worker->results);
    digest_deinit(&worker->digest);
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
    pthread_mutex_unlock(&worker->lock);
}

void *worker_order(struct worker *worker, const struct order *order)
{
    if (worker->batches[worker->handed % BATCH_COUNT].size >= BATCH_SIZE)
        worker_hand_over(worker, false);
    struct buffer *batch = &worker->batches[worker->handed % BATCH_COUNT];
    size_t size = sizeof(*order) + padded(order->payload_size);
    struct order *place = (struct order *)buffer_room(batch, size);
    batch->size += size;
    *place = *order;
    return place + 1;
}

void worker_collect(struct worker *worker, struct worker_results *results)
{
    pthread_mutex_lock(&worker->lock);
    *results = worker->results;
    worker->results = (struct worker_results){0};
    pthread_mutex_unlock(&worker->lock);
}

#include "analysis/trace/parallel_replay.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct chunk_queue {
    struct trace_catalogue catalogue;
    chunk_job *job;
    void *context;
    atomic_size_t next;
};

struct replay_worker {
    struct chunk_queue *queue;
    unsigned number;
    struct progress *progress; /* only the caller's own thread has it */
    pthread_t thread;
    struct error *error;
};

static void *work(void *argument)
{
    struct replay_worker *worker = argument;
    struct chunk_queue *queue = worker->queue;
    size_t count = queue->catalogue.chunks.count;
    AUTO_FREE struct known_route *known = decoder_create_routes(&queue->catalogue);
    struct decoder *decoder = decoder_create(&queue->catalogue, known);
    for (size_t index; !worker->error && (index = queue->next++) < count;) {
        const struct listed_chunk *chunk = &queue->catalogue.chunks.items[index];
        progress_update(worker->progress, "replaying", index, count);
        worker->error = decoder_load(decoder, chunk);
        if (worker->error)
            break;
        queue->job(queue->context, worker->number, decoder, chunk);
        worker->error = decoder_check(decoder);
    }
    if (worker->error)
        queue->next = count;
    decoder_destroy(decoder);
    return NULL;
}

static unsigned useful_workers(size_t chunk_count)
{
    cpu_set_t cpus;
    size_t count = sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 : (size_t)CPU_COUNT(&cpus);
    return (unsigned)MIN(MIN(count, chunk_count), REPLAY_WORKER_LIMIT);
}

struct error *parallel_replay_run(const struct recording *recording,
                                  const struct trace_choice *choice, struct progress *progress,
                                  chunk_job *job, void *context)
{
    struct chunk_queue queue = {.job = job, .context = context};
    struct replay_worker workers[REPLAY_WORKER_LIMIT] = {{&queue, 0, progress}};
    struct error *error = trace_catalogue_init(&queue.catalogue, recording);
    if (!error) {
        trace_choice_narrow(choice, &queue.catalogue);
        unsigned count = 1;
        for (; count < useful_workers(queue.catalogue.chunks.count); count++) {
            workers[count] = (struct replay_worker){&queue, count};
            if (pthread_create(&workers[count].thread, NULL, work, &workers[count]))
                break;
        }
        work(&workers[0]);
        error = workers[0].error;
        for (unsigned i = 1; i < count; i++) {
            pthread_join(workers[i].thread, NULL);
            error = error_first(error, workers[i].error);
        }
    }
    trace_catalogue_deinit(&queue.catalogue);
    return error;
}

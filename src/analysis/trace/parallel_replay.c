#include "analysis/trace/parallel_replay.h"

#include "base/cpus.h"
#include <pthread.h>
#include <stdatomic.h>

struct replay_task {
    const struct listed_chunk *chunk;
    bool by_totals;
};

struct chunk_queue {
    struct trace_catalogue catalogue;
    const struct replay_jobs *jobs;
    VECTOR(struct replay_task) tasks;
    atomic_size_t next;
};

struct replay_worker {
    struct chunk_queue *queue;
    unsigned number;
    struct progress *progress; /* only the caller's own thread has it */
    pthread_t thread;
    struct error *error;
};

static bool totals_will_do(const struct chunk_queue *queue, const struct trace_choice *choice,
                           const struct listed_chunk *first)
{
    const struct trace_catalogue *catalogue = &queue->catalogue;
    size_t left = (size_t)(vector_last(&catalogue->chunks) - first) + 1;
    if (!queue->jobs->add_totals || !first->totals || first->totals_count > left)
        return false;
    const struct listed_chunk *last = &first[first->totals_count - 1];
    if (last->chunk != first->totals_last || !trace_choice_accepts_chunks(choice, first, last))
        return false;
    uint64_t origin = first->totals_origin, slice_size = queue->jobs->slice_size;
    uint64_t elapsed = last->head.end_time - MIN(last->head.end_time, origin);
    return !slice_size || (origin == catalogue->recording->info.start_time &&
                           slice_size % totals_slice_size(elapsed) == 0);
}

static void list_tasks(struct chunk_queue *queue, const struct trace_choice *choice)
{
    for (size_t i = 0; i < queue->catalogue.chunks.count;) {
        const struct listed_chunk *chunk = &queue->catalogue.chunks.items[i];
        bool by_totals = totals_will_do(queue, choice, chunk);
        vector_push(&queue->tasks, (struct replay_task){chunk, by_totals});
        i += by_totals ? chunk->totals_count : 1;
    }
}

static struct error *play(const struct replay_worker *worker, struct decoder *decoder,
                          const struct listed_chunk *chunk)
{
    const struct replay_jobs *jobs = worker->queue->jobs;
    TRY(decoder_load(decoder, chunk));
    jobs->play(jobs->context, worker->number, decoder, chunk);
    return decoder_check(decoder);
}

static struct error *add_totals(const struct replay_worker *worker,
                                const struct listed_chunk *first)
{
    const struct replay_jobs *jobs = worker->queue->jobs;
    const struct recording *recording = worker->queue->catalogue.recording;
    AUTO(buffer_deinit) struct buffer body = {0};
    TRY(chunk_read_body(&recording->file, first->totals, &body));
    struct totals_reader reader = {&recording->trace, cursor_over(body.bytes, body.size)};
    jobs->add_totals(jobs->context, worker->number, &reader, &first[first->totals_count - 1]);
    if (reader.body.failed)
        return chunk_damage(&recording->file, first->totals->offset, "its totals make no sense");
    return NULL;
}

static void *work(void *argument)
{
    struct replay_worker *worker = argument;
    struct chunk_queue *queue = worker->queue;
    size_t count = queue->tasks.count;
    AUTO_FREE struct known_route *known = decoder_create_routes(&queue->catalogue);
    struct decoder *decoder = decoder_create(&queue->catalogue, known);
    for (size_t index; !worker->error && (index = queue->next++) < count;) {
        struct replay_task task = queue->tasks.items[index];
        progress_update(worker->progress, "replaying", index, count);
        worker->error =
            task.by_totals ? add_totals(worker, task.chunk) : play(worker, decoder, task.chunk);
    }
    if (worker->error)
        queue->next = count;
    decoder_destroy(decoder);
    return NULL;
}

static unsigned useful_workers(size_t chunk_count)
{
    return (unsigned)MIN(MIN(usable_cpus(), chunk_count), REPLAY_WORKER_LIMIT);
}

struct error *parallel_replay_run(const struct recording *recording,
                                  const struct trace_choice *choice, struct progress *progress,
                                  const struct replay_jobs *jobs)
{
    struct chunk_queue queue = {.jobs = jobs};
    struct replay_worker workers[REPLAY_WORKER_LIMIT] = {{&queue, 0, progress}};
    struct error *error = trace_catalogue_init(&queue.catalogue, recording);
    if (!error) {
        trace_choice_narrow(choice, &queue.catalogue);
        list_tasks(&queue, choice);
        unsigned count = 1;
        for (; count < useful_workers(queue.tasks.count); count++) {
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
    vector_deinit(&queue.tasks);
    trace_catalogue_deinit(&queue.catalogue);
    return error;
}

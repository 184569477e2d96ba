#include "capture/perf/snapshot_readers.h"

#include "base/clock.h"
#include "base/helper_thread.h"
#include "base/memory.h"
#include "capture/perf/event_name.h"
#include "capture/perf/open.h"
#include "capture/scheduling.h"
#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#define SHORTEST_SLICE (100 * NS_PER_US)
/* For a reader that gets no CPU, as beside a real-time thread. */
#define LONGEST_WAIT (20 * NS_PER_MS)

/* Of the pages of stacks that wait on one CPU. Beyond it they are read late. */
#define QUEUED_BYTES_LIMIT (32 << 20)

struct reader {
    struct runtime_instances *instances;
    struct outer_stacks *outer;
    const struct perf_ring *ring;
    uint64_t period;   /* as for perf_parse_sample() */
    uint64_t position; /* in the ring, which the drain empties on its own */
    uint32_t cpu;
    pthread_t thread;
    uint64_t room[PERF_LARGEST_RECORD / sizeof(uint64_t)];

    /* A reader that waited for the recording's thread would be late for the next samples. So this
     * lock lends its holder the reader's priority, and is the only thing that the reader
     * waits for. */
    pthread_mutex_t lock;
    VECTOR(struct sample_snapshot) snapshots;
    size_t taken;

    _Atomic size_t queued_bytes;
    _Atomic pid_t tid;
    _Atomic bool stopping, is_awaited;
    _Atomic uint64_t done_time; /* it has seen every sample up to then */
    sem_t caught_up;            /* posted if `is_awaited` */
};

struct snapshot_readers {
    struct event_set *events;
    struct runtime_instances *instances;
    struct outer_stacks *outer;
    struct map by_cpu;
};

void sample_snapshot_deinit(struct sample_snapshot *snapshot)
{
    runtime_snapshot_deinit(&snapshot->runtime);
    stack_pages_deinit(&snapshot->pages);
}

/* Whether the kernel may have written over the record at a position. */
static bool is_overwritten(const struct reader *reader, uint64_t position)
{
    return perf_ring_tail(reader->ring) > position &&
           perf_ring_head(reader->ring) + PERF_LARGEST_RECORD - position > reader->ring->size;
}

static void take_sample(struct reader *reader, const struct perf_event_header *record)
{
    struct perf_sample sample;
    if (!perf_parse_sample(record, reader->period, &sample) || !sample.arch)
        return;
    struct unwind_input input = perf_sample_input(&sample);
    struct sample_snapshot snapshot = {sample.origin.time};
    bool has_frames = runtime_snapshot_take(reader->instances, sample.origin.pid, sample.origin.tid,
                                            &input, &snapshot.runtime);
    bool has_pages = reader->queued_bytes < QUEUED_BYTES_LIMIT &&
                     outer_stacks_copy(reader->outer, sample.origin.tid, &input, &snapshot.pages);
    if (!has_frames && !has_pages)
        return;
    reader->queued_bytes += snapshot.pages.bytes.size;
    pthread_mutex_lock(&reader->lock);
    vector_push(&reader->snapshots, snapshot);
    pthread_mutex_unlock(&reader->lock);
}

static void catch_up(struct reader *reader)
{
    for (uint64_t head = perf_ring_head(reader->ring); reader->position < head;) {
        const struct perf_event_header *record =
            perf_ring_copy(reader->ring, reader->position, reader->period, reader->room);
        uint16_t size = perf_ring_header(reader->ring, reader->position).size;
        if (!size || is_overwritten(reader, reader->position)) {
            reader->position = MAX(perf_ring_tail(reader->ring), size ? 0 : head);
            continue;
        }
        reader->position += size;
        if (record->type == PERF_RECORD_SAMPLE)
            take_sample(reader, record);
    }
}

static void *run(void *argument)
{
    struct reader *reader = argument;
    pthread_setname_np(pthread_self(), "footfall-frames");
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(reader->cpu, &cpus);
    sched_setaffinity(0, sizeof(cpus), &cpus);
    if (!scheduling_ask_for_real_time())
        scheduling_ask_for_short_slices(SHORTEST_SLICE);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGIO);
    reader->tid = gettid();
    sem_post(&reader->caught_up);
    for (; !reader->stopping; sigwaitinfo(&signals, NULL)) {
        uint64_t now = clock_now();
        catch_up(reader);
        reader->done_time = now;
        if (atomic_exchange(&reader->is_awaited, false))
            sem_post(&reader->caught_up);
    }
    return NULL;
}

static void wait_until_done(struct reader *reader, uint64_t time)
{
    struct timespec until = clock_timespec(time + LONGEST_WAIT);
    while (reader->done_time < time) {
        reader->is_awaited = true;
        pthread_kill(reader->thread, SIGIO); /* not every event signals */
        if (sem_clockwait(&reader->caught_up, CLOCK_MONOTONIC, &until) && errno != EINTR)
            return;
    }
}

static struct error *start_reader(struct snapshot_readers *readers, size_t index)
{
    struct event_set *events = readers->events;
    struct reader *reader = MEMORY_NEW(struct reader);
    reader->instances = readers->instances;
    reader->outer = readers->outer;
    reader->ring = &events->sources.items[index].ring;
    reader->period = event_set_record_period(events);
    reader->position = perf_ring_head(reader->ring);
    reader->cpu = events->cpus.items[index];
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&reader->lock, &attributes);
    sem_init(&reader->caught_up, 0, 0);
    int number = helper_thread_start(&reader->thread, run, reader);
    if (number) {
        free(reader);
        return error_errno(number, "cannot start a thread");
    }
    map_add(&readers->by_cpu, reader->cpu)->pointer = reader;
    while (!reader->tid)
        sem_wait(&reader->caught_up);
    event_set_signal_samples(events, index, reader->tid);
    return NULL;
}

struct error *snapshot_readers_create(struct event_set *events, struct runtime_instances *instances,
                                      struct outer_stacks *outer, struct snapshot_readers **result)
{
    struct snapshot_readers *readers = *result = MEMORY_NEW(struct snapshot_readers);
    *readers = (struct snapshot_readers){events, instances, outer};
    for (size_t i = 0; i < events->cpus.count; i++)
        TRY(start_reader(readers, i));
    return NULL;
}

void snapshot_readers_destroy(struct snapshot_readers *readers)
{
    if (!readers)
        return;
    map_for_each(entry, &readers->by_cpu) {
        struct reader *reader = entry->pointer;
        reader->stopping = true;
        pthread_kill(reader->thread, SIGIO);
        pthread_join(reader->thread, NULL);
        for (size_t i = reader->taken; i < reader->snapshots.count; i++)
            sample_snapshot_deinit(&reader->snapshots.items[i]);
        vector_deinit(&reader->snapshots);
        free(reader);
    }
    map_deinit(&readers->by_cpu);
    free(readers);
}

struct sample_snapshot snapshot_readers_take(struct snapshot_readers *readers,
                                             const struct perf_origin *origin)
{
    struct sample_snapshot found = {0};
    struct reader *reader = map_pointer(&readers->by_cpu, origin->cpu);
    if (!reader)
        return found;
    wait_until_done(reader, origin->time);
    pthread_mutex_lock(&reader->lock);
    struct sample_snapshot *items = reader->snapshots.items;
    for (; reader->taken < reader->snapshots.count && items[reader->taken].time <= origin->time;
         reader->taken++) {
        struct sample_snapshot *snapshot = &items[reader->taken];
        reader->queued_bytes -= snapshot->pages.bytes.size;
        if (snapshot->time == origin->time && !found.time)
            found = *snapshot;
        else
            sample_snapshot_deinit(snapshot);
    }
    if (reader->taken > reader->snapshots.count / 2) {
        reader->snapshots.count -= reader->taken;
        memmove(items, items + reader->taken, reader->snapshots.count * sizeof(*items));
        reader->taken = 0;
    }
    pthread_mutex_unlock(&reader->lock);
    return found;
}

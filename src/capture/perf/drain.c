#include "capture/perf/drain.h"

#include "base/clock.h"
#include "base/helper_thread.h"
#include "base/memory.h"
#include "base/vector.h"
#include "capture/scheduling.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#define SLICE (100 * NS_PER_US)

enum {
    BLOCK_SIZE = 1 << 20,
    BATCH_SIZE = 192 << 10,  /* worth a wake-up, and still in the cache when it is unwound */
    SAMPLE_BLOCK_LIMIT = 56, /* samples are dropped first: without mappings none can be named */
    BLOCK_LIMIT = 64,
};

struct block {
    struct block *next;
    size_t used;
    _Alignas(uint64_t) uint8_t bytes[BLOCK_SIZE];
};

struct waiting_record {
    uint64_t time, position;
    const struct perf_ring *ring;
};

struct drain {
    struct drain_source *sources;
    size_t source_count;
    uint64_t period;
    bool prompt, running;
    int ready, quit; /* eventfds */
    pthread_t thread;

    pthread_mutex_t lock; /* of the rings and of all that follows */
    struct block *first, *last, *spare;
    unsigned blocks_in_use;
    bool has_new_program; /* whose arguments can be read only while it lives */
    struct drain_outcome outcome;
    VECTOR(struct waiting_record) waiting;
    u64_vector ends; /* for each ring, where this round stops */
};

/* NULL if the queue is full. */
static struct block *block_with_room(struct drain *drain, unsigned limit)
{
    if (drain->blocks_in_use > limit)
        return NULL;
    if (drain->last && BLOCK_SIZE - drain->last->used >= PERF_LARGEST_RECORD)
        return drain->last;
    struct block *block = drain->spare ? drain->spare : malloc(sizeof(*block));
    if (!block)
        return NULL;
    drain->spare = drain->spare ? block->next : NULL;
    block->next = NULL;
    block->used = 0;
    *(drain->last ? &drain->last->next : &drain->first) = block;
    drain->blocks_in_use++;
    return drain->last = block;
}

static void enqueue(struct drain *drain, const struct waiting_record *record)
{
    uint32_t type = perf_ring_header(record->ring, record->position).type;
    bool is_sample = type == PERF_RECORD_SAMPLE;
    drain->has_new_program |= type == PERF_RECORD_COMM;
    struct block *block = block_with_room(drain, is_sample ? SAMPLE_BLOCK_LIMIT : BLOCK_LIMIT);
    if (block)
        block->used += perf_ring_copy(record->ring, record->position, drain->period,
                                      block->bytes + block->used)
                           ->size;
    else
        ++*(is_sample ? &drain->outcome.dropped_samples : &drain->outcome.dropped_others);
}

static int compare_records(const void *left, const void *right)
{
    const struct waiting_record *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->position, b->position);
}

static uint64_t gather(struct drain *drain, const struct perf_ring *ring, uint64_t now)
{
    uint64_t position = perf_ring_tail(ring), head = perf_ring_head(ring);
    while (position != head) {
        uint64_t time = perf_ring_time(ring, position);
        /* In a time namespace, the kernel's clock may be far ahead of this one. */
        if (time > now && time <= clock_now())
            break;
        vector_push(&drain->waiting, (struct waiting_record){time, position, ring});
        position += perf_ring_header(ring, position).size;
    }
    return position;
}

static void run_round(struct drain *drain)
{
    drain->outcome.time = clock_now();
    drain->waiting.count = 0;
    for (size_t i = 0; i < drain->source_count; i++)
        drain->ends.items[i] = gather(drain, &drain->sources[i].ring, drain->outcome.time);
    vector_sort(&drain->waiting, compare_records);
    vector_for_each(record, &drain->waiting)
        enqueue(drain, record);
    for (size_t i = 0; i < drain->source_count; i++)
        perf_ring_release(&drain->sources[i].ring, drain->ends.items[i]);
}

static void *run_thread(void *argument)
{
    struct drain *drain = argument;
    size_t count = drain->source_count;
    AUTO_FREE struct pollfd *polled = memory_allocate(count + 1, sizeof(*polled));
    for (size_t i = 0; i < count; i++)
        polled[i] = (struct pollfd){drain->sources[i].descriptor, POLLIN};
    polled[count] = (struct pollfd){drain->quit, POLLIN};
    pthread_setname_np(pthread_self(), "footfall-drain");
    if (!scheduling_ask_for_real_time()) /* the rings overflow unless it runs soon when woken */
        scheduling_ask_for_short_slices(SLICE);
    while (poll(polled, count + 1, -1) < 0 || !polled[count].revents) {
        pthread_mutex_lock(&drain->lock);
        run_round(drain);
        bool worth_waking = drain->first && (drain->prompt || drain->has_new_program ||
                                             drain->first->used >= BATCH_SIZE);
        pthread_mutex_unlock(&drain->lock);
        if (worth_waking)
            eventfd_write(drain->ready, 1);
    }
    return NULL;
}

struct error *drain_create(struct drain_source *sources, size_t count, uint64_t period, bool prompt,
                           struct drain **result)
{
    struct drain *drain = MEMORY_NEW(struct drain);
    *drain = (struct drain){sources, count, period, prompt, .lock = PTHREAD_MUTEX_INITIALIZER};
    vector_resize(&drain->ends, count);
    drain->ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    drain->quit = eventfd(0, EFD_CLOEXEC);
    int number = drain->ready < 0 || drain->quit < 0
                     ? errno
                     : helper_thread_start(&drain->thread, run_thread, drain);
    drain->running = !number;
    if (number) {
        drain_destroy(drain);
        return error_errno(number, "cannot start the thread that reads samples");
    }
    *result = drain;
    return NULL;
}

static void free_blocks(struct block *block)
{
    for (struct block *next = NULL; block; block = next) {
        next = block->next;
        free(block);
    }
}

void drain_destroy(struct drain *drain)
{
    if (!drain)
        return;
    if (drain->running) {
        eventfd_write(drain->quit, 1);
        pthread_join(drain->thread, NULL);
    }
    cleanup_close(&drain->ready);
    cleanup_close(&drain->quit);
    free_blocks(drain->first);
    free_blocks(drain->spare);
    vector_deinit(&drain->waiting);
    vector_deinit(&drain->ends);
    free(drain);
}

int drain_descriptor(const struct drain *drain)
{
    return drain->ready;
}

struct drain_outcome
drain_deliver(struct drain *drain,
              void (*deliver)(void *context, const struct perf_event_header *record), void *context)
{
    eventfd_t ignored = 0;
    eventfd_read(drain->ready, &ignored);
    pthread_mutex_lock(&drain->lock);
    run_round(drain);
    struct drain_outcome outcome = drain->outcome;
    struct block *block = drain->first;
    drain->first = drain->last = NULL;
    drain->has_new_program = false;
    drain->outcome = (struct drain_outcome){0};
    pthread_mutex_unlock(&drain->lock);

    for (struct block *next = NULL; block; block = next) {
        for (size_t offset = 0; offset < block->used;) {
            const struct perf_event_header *record = (const void *)(block->bytes + offset);
            offset += record->size;
            deliver(context, record);
        }
        next = block->next;
        pthread_mutex_lock(&drain->lock);
        block->next = drain->spare;
        drain->spare = block;
        drain->blocks_in_use--;
        pthread_mutex_unlock(&drain->lock);
    }
    return outcome;
}

#include "rings.h"

#include "base/clock.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Beyond the words up to the next checkpoint: times, a cut and an end. */
enum {
    SPARE_WORDS = 64,
    PAUSE_MICROSECONDS = 200
};

struct shared_log *log_open(const char *path)
{
    struct stat status;
    struct shared_log *log = MAP_FAILED;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (!fstat(descriptor, &status) && status.st_size == sizeof(struct shared_log))
        log = mmap(NULL, sizeof(*log), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    return log != MAP_FAILED && log->version == SHARED_LOG_VERSION ? log : NULL;
}

bool log_claim(struct shared_log *log)
{
    /* A script may first run a QEMU only to ask what it can do. */
    int32_t owner = __atomic_load_n(&log->emulator_pid, __ATOMIC_ACQUIRE);
    bool is_free = !owner || (!log->descriptions.head && kill(owner, 0));
    if (is_free && __atomic_compare_exchange_n(&log->emulator_pid, &owner, getpid(), false,
                                               __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return true;
    __atomic_add_fetch(&log->untraced_emulators, 1, __ATOMIC_RELAXED);
    return false;
}

void log_abandon(struct shared_log *log)
{
    __atomic_add_fetch(&log->untraced_children, 1, __ATOMIC_RELAXED);
    if (mmap(log, sizeof(*log), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) == MAP_FAILED)
        _exit(125);
    log->closed = true;
}

static void wait_for_room(struct shared_log *log, const struct shared_ring *ring, uint64_t words)
{
    while (ring->head + words - __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE) >
               SHARED_RING_WORDS &&
           !__atomic_load_n(&log->closed, __ATOMIC_RELAXED)) {
        if (kill(log->recorder_pid, 0) && errno == ESRCH) {
            log->closed = true;
            kill(getpid(), SIGTERM); /* nobody else is left to end this QEMU */
        }
        usleep(PAUSE_MICROSECONDS);
    }
}

void ring_checkpoint(struct ring_writer *writer, struct shared_log *log)
{
    uint64_t microseconds = (clock_now() - writer->time) / NS_PER_US;
    writer->time += microseconds * NS_PER_US;
    do {
        uint32_t part = microseconds < SHARED_VALUE ? (uint32_t)microseconds : SHARED_VALUE;
        wait_for_room(log, writer->ring, SHARED_TIME_INTERVAL + SPARE_WORDS);
        ring_put(writer, SHARED_TIME | part);
        microseconds -= part;
    } while (microseconds);
    writer->next_checkpoint = writer->head + SHARED_TIME_INTERVAL;
}

static uint64_t copy_words(struct shared_ring *ring, uint64_t head, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint32_t))
        memcpy(&ring->words[head++ % SHARED_RING_WORDS], (const char *)bytes + done,
               sizeof(uint32_t));
    return head;
}

void ring_put_event(struct ring_writer *writer, struct shared_log *log, enum shared_event event,
                    const void *payload, size_t size)
{
    struct shared_ring *ring = writer->ring;
    wait_for_room(log, ring, SHARED_TIME_INTERVAL + SPARE_WORDS + size / sizeof(uint32_t) + 1);
    ring->words[writer->head % SHARED_RING_WORDS] = SHARED_EVENT | event;
    writer->head = copy_words(ring, writer->head + 1, payload, size);
    __atomic_store_n(&ring->head, writer->head, __ATOMIC_RELEASE);
}

void log_describe(struct shared_log *log, const struct shared_record *record, const void *payload)
{
    struct shared_ring *ring = &log->descriptions;
    wait_for_room(log, ring, (sizeof(*record) + record->payload_size) / sizeof(uint32_t) + 1);
    uint64_t head = copy_words(ring, ring->head, record, sizeof(*record));
    head = copy_words(ring, head, payload, record->payload_size);
    __atomic_store_n(&ring->head, head, __ATOMIC_RELEASE);
}

/* The plugin's side of the shared log. One thread at a time writes each ring. */
#pragma once

#include "capture/remote/qemu/shared_log.h"
#include <stdbool.h>

struct ring_writer {
    struct shared_ring *ring;
    uint64_t head;
    uint64_t next_checkpoint; /* the head at which ring_checkpoint() is due */
    uint64_t time;            /* as far as the ring has told it */
    uint64_t watched_head;    /* after the last event of a watched instruction */
    uint64_t watched_address; /* of that instruction */
    bool wants_registers;     /* at the next checkpoint */
} __attribute__((aligned(128)));

/* NULL if it is not the log of this version of footfall. */
struct shared_log *log_open(const char *path);
/* False if another QEMU has written to it, or still may. */
bool log_claim(struct shared_log *log);
/* After a fork: gives the child a log of its own in the same place, which nobody reads. */
void log_abandon(struct shared_log *log);

/* Logs the time, and waits for room for all that can come before the next checkpoint. */
void ring_checkpoint(struct ring_writer *writer, struct shared_log *log);

static inline void ring_put(struct ring_writer *writer, uint32_t word)
{
    writer->ring->words[writer->head++ % SHARED_RING_WORDS] = word;
    __atomic_store_n(&writer->ring->head, writer->head, __ATOMIC_RELEASE);
}

/* Logs an event and its struct, which is whole words. */
void ring_put_event(struct ring_writer *writer, struct shared_log *log, enum shared_event event,
                    const void *payload, size_t size);

/* The caller keeps other threads out. `payload` can be read up to a whole word. */
void log_describe(struct shared_log *log, const struct shared_record *record, const void *payload);

/* The memory that the kernel writes an event's records to. */
#pragma once

#include "base/common.h"
#include <linux/perf_event.h>

enum {
    PERF_LARGEST_RECORD = 65536
};

/* All zeroes is a ring that is not mapped. Positions count bytes since it was. */
struct perf_ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
};

/* `size` is a power of two and at least a page. False, with errno set, on failure: EPERM is the
 * limit on locked memory. */
bool perf_ring_map(struct perf_ring *ring, int descriptor, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* The records that wait lie from the tail up to the head. */
uint64_t perf_ring_head(const struct perf_ring *ring);
uint64_t perf_ring_tail(const struct perf_ring *ring);
/* Gives the room before a position back to the kernel. */
void perf_ring_release(struct perf_ring *ring, uint64_t position);

struct perf_event_header perf_ring_header(const struct perf_ring *ring, uint64_t position);
uint64_t perf_ring_time(const struct perf_ring *ring, uint64_t position);

/* Copies a record to `room`, which is 8-byte aligned and holds PERF_LARGEST_RECORD, and leaves out
 * the unused part of a sample's stack. `period` is as for perf_parse_sample(). */
struct perf_event_header *perf_ring_copy(const struct perf_ring *ring, uint64_t position,
                                         uint64_t period, void *room);

/*
 * Since Linux 6.19 a sample's chain can end in a cookie, and its user frames follow in a record of
 * their own when the thread leaves the kernel. Such samples wait here meanwhile.
 */
#pragma once

#include "formats/perf/data_header.h"

struct deferred_sample {
    struct deferred_sample *next; /* that has the same cookie */
    uint64_t time;
    struct perf_record record;
    uint8_t bytes[]; /* of the record's body */
};

/* All zeroes is empty. */
struct data_deferred {
    struct map by_cookie;
};

void data_deferred_deinit(struct data_deferred *deferred);

/* Copies the record. */
void data_deferred_add(struct data_deferred *deferred, uint64_t cookie,
                       const struct perf_record *record, uint64_t time);

/* One of the samples that have the cookie, for the caller to free; NULL once there is none. */
struct deferred_sample *data_deferred_take(struct data_deferred *deferred, uint64_t cookie);

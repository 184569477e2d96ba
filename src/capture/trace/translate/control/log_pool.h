/*
 * The large log buffers of an address space. They count as the target's memory, so threads borrow
 * them only while they are busy, and the pages of those that nobody needs are given back.
 */
#pragma once

#include "base/vector.h"

/* In memory that both sides map. LOG_SLACK bytes follow the `size` that a thread may fill. */
struct log_buffer {
    uint8_t *local;
    uint64_t remote;
    size_t size;
};

/* All zeroes is empty. */
struct log_pool {
    VECTOR(struct log_buffer) buffers; /* the next to be lent is the last */
    size_t untouched;                  /* so many of the first have no pages */
    size_t unneeded;                   /* so many of the first were not lent since the last trim */
};

/* How much memory a buffer of that size takes up: whole pages. */
size_t log_buffer_extent(size_t size);

void log_pool_deinit(struct log_pool *pool);

/* Of a new buffer, which begins a page. */
void log_pool_add(struct log_pool *pool, struct log_buffer buffer);

/* Its buffers may have pages already. */
static inline void log_pool_assume_used(struct log_pool *pool)
{
    pool->untouched = 0;
}

/* There must be one. */
struct log_buffer log_pool_lend(struct log_pool *pool);
void log_pool_take_back(struct log_pool *pool, struct log_buffer buffer);

/* Whether lending a buffer would make the target larger. */
static inline bool log_pool_would_grow(const struct log_pool *pool)
{
    return pool->untouched == pool->buffers.count;
}

/* Frees the pages of the buffers that were not needed since the last call. */
void log_pool_trim(struct log_pool *pool);

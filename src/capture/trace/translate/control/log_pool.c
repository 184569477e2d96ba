#include "capture/trace/translate/control/log_pool.h"

#include "capture/trace/translate/code/generate.h"
#include <sys/mman.h>

size_t log_buffer_extent(size_t size)
{
    return roundup(size, PAGE_BYTES) + LOG_SLACK;
}

void log_pool_deinit(struct log_pool *pool)
{
    vector_deinit(&pool->buffers);
}

void log_pool_add(struct log_pool *pool, struct log_buffer buffer)
{
    vector_push(&pool->buffers, buffer);
    *vector_last(&pool->buffers) = pool->buffers.items[pool->untouched];
    pool->buffers.items[pool->untouched++] = buffer;
}

struct log_buffer log_pool_lend(struct log_pool *pool)
{
    size_t left = --pool->buffers.count;
    pool->untouched = MIN(pool->untouched, left);
    pool->unneeded = MIN(pool->unneeded, left);
    return pool->buffers.items[left];
}

void log_pool_take_back(struct log_pool *pool, struct log_buffer buffer)
{
    vector_push(&pool->buffers, buffer);
}

void log_pool_trim(struct log_pool *pool)
{
    for (; pool->untouched < pool->unneeded; pool->untouched++) {
        const struct log_buffer *buffer = &pool->buffers.items[pool->untouched];
        madvise(buffer->local, log_buffer_extent(buffer->size), MADV_REMOVE);
    }
    pool->unneeded = pool->buffers.count;
}

#include "capture/trace/translate/control/warming.h"

enum {
    FRESH_LOG = 256 /* bytes: a buffer with no more than this has just been begun */
};

static void add_range(struct shared_state *state, size_t *count, uint64_t start, uint64_t end)
{
    if (start < end)
        state->cold[(*count)++] = (struct cold_range){start, end};
}

void warming_prepare(struct translated_thread *thread)
{
    struct translated_space *space = thread->space;
    const struct code_cache *cache = &space->cache;
    const struct log_buffer *log = &thread->log.buffer;
    struct shared_state *state = thread->state;
    size_t count = 0;
    if (state->log + 1 - log->remote < FRESH_LOG)
        add_range(state, &count, log->remote, log->remote + log->size + PAGE_BYTES);
    if (!space->warm_ends[0]) {
        uint64_t returns = cache->address + RETURN_TABLE, lookups = cache->address + cache->table;
        add_range(state, &count, returns, returns + RETURN_TABLE_SIZE);
        add_range(state, &count, lookups, lookups + (sizeof(uint64_t) << 16));
    }
    const struct cache_area *areas[] = {&cache->stub_area, &cache->hot_area, &cache->cold_area};
    for (size_t i = 0; i < COUNT_OF(areas); i++) {
        add_range(state, &count, cache->address + MAX(areas[i]->start, space->warm_ends[i]),
                  cache->address + areas[i]->next);
        space->warm_ends[i] = areas[i]->next;
    }
    state->cold_count = count;
}

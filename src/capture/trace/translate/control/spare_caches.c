#include "capture/trace/translate/control/spare_caches.h"

#include "capture/trace/translate/code/cache_reuse.h"
#include "capture/trace/translate/control/credentials.h"
#include <unistd.h>

enum {
    SPARE_LIMIT = 64,
    FOOTPRINT_LIMIT = 192 << 20, /* bytes, of all spares */
};

static void spare_deinit(struct spare_cache *spare)
{
    vector_deinit(&spare->programs);
    shared_memory_deinit(&spare->memory);
    cache_deinit(&spare->cache);
}

void spare_caches_deinit(struct spare_caches *spares)
{
    vector_for_each(spare, &spares->all)
        spare_deinit(spare);
    vector_deinit(&spares->all);
}

bool spare_caches_trust(struct spare_caches *spares, uint32_t tid)
{
    if (!spares->own_credentials)
        spares->own_credentials = credentials_hash((uint32_t)gettid());
    return spares->own_credentials && credentials_hash(tid) == spares->own_credentials;
}

static bool has_served(const struct spare_cache *spare, program_id program)
{
    vector_for_each(earlier, &spare->programs)
        if (*earlier == program)
            return true;
    return false;
}

void spare_caches_add(struct spare_caches *spares, const struct spare_cache *spare)
{
    struct spare_cache *added = vector_push(&spares->all, *spare);
    if (!has_served(added, added->use.program))
        vector_push(&added->programs, added->use.program);
    shared_memory_free_later_slots(&added->memory);
    added->footprint = cache_footprint(&added->cache) + shared_memory_log_bytes(&added->memory);
    size_t footprint = 0;
    vector_for_each(each, &spares->all)
        footprint += each->footprint;
    while (spares->all.count > SPARE_LIMIT || footprint > FOOTPRINT_LIMIT) {
        footprint -= spares->all.items[0].footprint;
        spare_deinit(&spares->all.items[0]);
        vector_remove(&spares->all, 0);
    }
}

/* The latest that the program has used, or else the one that its own programs would miss least. */
static struct spare_cache *choose(const struct spare_caches *spares, struct cache_use use)
{
    struct spare_cache *smallest = NULL;
    for (size_t i = spares->all.count; i-- > 0;) {
        struct spare_cache *spare = &spares->all.items[i];
        if (spare->use.forked != use.forked || spare->use.without_rseq != use.without_rseq)
            continue;
        if (has_served(spare, use.program))
            return spare;
        if (!smallest || spare->footprint < smallest->footprint)
            smallest = spare;
    }
    return smallest;
}

bool spare_caches_take(struct spare_caches *spares, struct cache_use use,
                       struct injection *injection, struct waiting *waiting,
                       struct spare_cache *spare)
{
    struct spare_cache *chosen = choose(spares, use);
    if (!chosen || error_discard(shared_memory_reuse(&chosen->memory, injection, waiting)))
        return false;
    *spare = *chosen;
    vector_remove(&spares->all, (size_t)(chosen - spares->all.items));
    cache_move(&spare->cache, spare->memory.mappings.items[0].remote);
    return true;
}

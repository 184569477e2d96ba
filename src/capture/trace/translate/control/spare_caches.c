#include "capture/trace/translate/control/spare_caches.h"

#include "base/file.h"
#include "base/memory.h"
#include "capture/trace/translate/code/cache_reuse.h"
#include <sys/stat.h>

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

/* 0 if they cannot be read. */
static uint64_t hash_credentials(uint32_t tid)
{
    static const char *const fields[] = {"\nUid:",    "\nGid:",        "\nGroups:",  "\nCapPrm:",
                                         "\nCapBnd:", "\nNoNewPrivs:", "\nSeccomp:", "\nSeccomp_"};
    AUTO_FREE char *status = file_read_text("/proc/%u/status", tid);
    AUTO_FREE char *label = file_read_text("/proc/%u/attr/current", tid);
    AUTO_FREE char *path = string_format("/proc/%u/ns/user", tid);
    struct stat users = {0};
    if (!status)
        return 0;
    stat(path, &users);
    uint64_t hash = hash_pair(users.st_ino, label ? hash_bytes(label, strlen(label)) : 0);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *line = strstr(status, fields[i]);
        if (line)
            hash = hash_pair(hash, hash_bytes(line, strcspn(line + 1, "\n") + 1));
    }
    return hash;
}

bool spare_caches_trust(struct spare_caches *spares, uint32_t tid)
{
    if (!spares->own_credentials)
        spares->own_credentials = hash_credentials((uint32_t)gettid());
    return spares->own_credentials && hash_credentials(tid) == spares->own_credentials;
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

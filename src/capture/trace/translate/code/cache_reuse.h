/*
 * Hands the cache of one process to another. That starts with nothing leading to any code.
 * As it comes to each module, the module's bytes are compared with those that were
 * translated, its code is relocated, and its sites are put back in the lookup table.
 */
#pragma once

#include "capture/trace/translate/code/cache.h"

/* Call it for each region that is found, before any of it is translated. `tid` is a live thread. */
void cache_enter_region(struct code_cache *cache, struct code_source *source, uint32_t tid,
                        const struct source_region *region);

/* Whether enough of it could serve another process. Ask before either of the next two. */
bool cache_is_worth_keeping(const struct code_cache *cache);

/* No thread may run in the cache again. It takes the source's copies of pages. */
void cache_retire(struct code_cache *cache, struct code_source *source);

/* Makes `cache`, which no thread is in, what one of the same size would be if it were retired. */
void cache_copy_retired(struct code_cache *cache, const struct code_cache *original,
                        const struct code_source *original_source);

/* About how much memory a cache holds, here and in what it shares. */
size_t cache_footprint(const struct code_cache *cache);

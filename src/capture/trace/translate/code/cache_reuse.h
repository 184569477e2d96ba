/*
 * Hands the cache of a process that has ended to a later one. That starts with nothing leading to
 * any code. As it comes to each module, the module's bytes are compared with those that were
 * translated, its code is relocated, and its sites are put back in the lookup table.
 */
#pragma once

#include "capture/trace/translate/code/cache.h"

/* Call it for each region that is found, before any of it is translated. `tid` is a live thread. */
void cache_enter_region(struct code_cache *cache, struct code_source *source, uint32_t tid,
                        const struct source_region *region);

/* No thread may run in the cache again. It takes the source's copies of pages. False if too little
 * of the cache could be used again, and then it can only be destroyed. */
bool cache_retire(struct code_cache *cache, struct code_source *source);

/* About how much memory a cache holds, here and in what it shares. */
size_t cache_footprint(const struct code_cache *cache);

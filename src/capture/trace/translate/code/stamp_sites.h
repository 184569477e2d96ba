/* The addresses of one address space at which --timed needs a stamp: see stamps.h. */
#pragma once

#include "capture/trace/timed_symbols.h"
#include "capture/trace/translate/code/source.h"

struct stamp_sites {
    struct map entries; /* address -> struct timed_symbol */
    struct map returns;
    unsigned evictions; /* from the cache's table of returns */
};

void stamp_sites_deinit(struct stamp_sites *sites);

/* Code has been found in a range, or has gone from it. */
void stamp_sites_add(struct stamp_sites *sites, timed_symbol_vector *symbols,
                     const struct source_region *region);
void stamp_sites_forget(struct stamp_sites *sites, uint64_t start, uint64_t end);

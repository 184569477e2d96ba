/*
 * The caches of address spaces that have ended, with their shared memory, kept for later ones. A
 * build or a test suite starts the same few programs thousands of times, and all programs begin in
 * the same loader and C library.
 *
 * A process can write to its cache if it tries hard. So only one that ends with footfall's own
 * credentials leaves a spare, and only one that may open footfall's descriptors can be given one.
 */
#pragma once

#include "capture/trace/translate/code/cache.h"
#include "capture/trace/translate/control/shared_memory.h"

/* Which address spaces a cache suits. */
struct cache_use {
    program_id program;
    bool forked;       /* most such children need little before they exec */
    bool without_rseq; /* see struct translation */
};

struct spare_cache {
    struct cache_use use; /* the last */
    u32_vector programs;  /* all that have used it */
    struct shared_memory memory;
    struct code_cache cache;
    unsigned idle_samples; /* see struct hot_paths */
    size_t footprint;
};

/* All zeroes is none. */
struct spare_caches {
    VECTOR(struct spare_cache) all; /* the latest is the last */
    uint64_t own_credentials;
};

void spare_caches_deinit(struct spare_caches *spares);

/* Whether a thread, which is stopped or has just exec'd, may leave a spare. */
bool spare_caches_trust(struct spare_caches *spares, uint32_t tid);

/* Takes the spare, and frees the oldest if there are too many. */
void spare_caches_add(struct spare_caches *spares, const struct spare_cache *spare);

/* Maps the most suitable one in a target and gives it up. False if none can be. */
bool spare_caches_take(struct spare_caches *spares, struct cache_use use,
                       struct injection *injection, struct waiting *waiting,
                       struct spare_cache *spare);

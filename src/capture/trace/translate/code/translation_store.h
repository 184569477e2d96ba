/* What translating has learned that outlives each process, and that all address spaces share. */
#pragma once

#include "capture/trace/translate/cache_folder.h"
#include "capture/trace/translate/code/describe.h"

struct translation_store {
    struct describer describer; /* its sink is set once there is one */
    struct placements placements;
    struct known_sites known;
    struct map programs;        /* by the hash of their names */
    struct cache_folder folder; /* not open if nothing is saved */
};

void translation_store_init(struct translation_store *store, struct recording *recording,
                            bool saves);
void translation_store_deinit(struct translation_store *store);

/* The program that a process runs now. The first time, what was saved of it is read. */
program_id translation_store_program(struct translation_store *store, uint32_t pid);

/* Once the sink is finished. A failure costs a later run only time, so it is not reported. */
void translation_store_save(const struct translation_store *store);

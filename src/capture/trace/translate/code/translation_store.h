/* What translating has learned that outlives each process, and that all address spaces share. */
#pragma once

#include "capture/trace/translate/code/describe.h"

/* All zeroes, but for the describer's recording and sink, is empty. */
struct translation_store {
    struct describer describer;
    struct placements placements;
    struct map histories; /* by program */
};

void translation_store_deinit(struct translation_store *store);

/* Of the program that a process runs now. */
struct program_history *translation_store_history(struct translation_store *store, uint32_t pid);

/* What translating for one address space takes. */
#pragma once

#include "capture/trace/translate/code/cache.h"

/* How far the history's order has been translated unasked. */
struct prefetch {
    uint32_t turn, stride;
};

struct translation {
    struct code_cache *cache;
    struct plan_context context;
    struct program_history *history; /* these three are shared among address spaces */
    struct describer *describer;
    struct superblock_plan *plan;
    struct prefetch prefetch;
    bool without_rseq; /* footfall saw the program start, and has refused it rseq ever since */
};

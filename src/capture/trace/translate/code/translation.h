/* What translating for one address space takes. */
#pragma once

#include "capture/trace/translate/code/cache.h"

/* How far the repertoire's order has been translated unasked. */
struct foresight {
    uint32_t turn, stride;
};

struct translation {
    struct code_cache *cache;
    struct plan_context context;
    struct repertoire *repertoire; /* these three are shared among address spaces */
    struct describer *describer;
    struct plan *plan;
    struct foresight foresight;
    bool without_rseq; /* footfall saw the program start, and has refused it rseq ever since */
};

/* From an address to a superblock: plans a path, describes it, and generates it. */
#pragma once

#include "capture/trace/translate/code/describe.h"

/* What translating for one address space takes. The last two are shared among them. */
struct translation {
    struct code_cache *cache;
    struct plan_context context;
    struct describer *describer;
    struct plan *plan;
};

enum translated {
    TRANSLATED,
    TRANSLATED_NO_CODE, /* the address is in no known region, or holds no instruction */
    TRANSLATED_NO_ROOM,
};

/* Gives the site a superblock, unless it has one. */
enum translated translate_site(const struct translation *translation, uint64_t address,
                               bool looked_up, site_id *site);

/* Makes translation->plan the superblock of its site. False if the cache has no room. */
bool translate_plan(const struct translation *translation, bool looked_up);

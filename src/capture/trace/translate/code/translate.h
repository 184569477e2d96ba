/* From an address to a superblock: plans a path, describes it, and generates it. */
#pragma once

#include "capture/trace/translate/code/describe.h"

enum translated {
    TRANSLATED,
    TRANSLATED_NO_CODE, /* the address is in no known region, or holds no instruction */
    TRANSLATED_NO_ROOM,
    TRANSLATED_RSEQ, /* the code begins a restartable sequence, which cannot be moved */
};

/* Gives the site a superblock, unless it has one, and chooses others that will soon be needed. */
enum translated translate_site(struct translation *translation, uint64_t address, bool looked_up,
                               site_id *site);

/* Translates up to `limit` of those. Asking costs more than translating, and far more if either
 * side must wait for a CPU. False if there were none. */
bool translate_ahead(struct translation *translation, uint32_t limit);

/* Makes translation->plan the superblock of its site. False if the cache has no room. */
bool translate_plan(const struct translation *translation, bool looked_up);

/* Plans a superblock as it was planned before, by reading the way that it went from its rows. */
#pragma once

#include "capture/trace/translate/code/translation.h"

/* False if its module is not known to lie anywhere in this address space. */
bool recall_address(const struct translation *translation, const struct known_site *known,
                    uint64_t *address);

/* Fills translation->plan, which has been begun. False if the path cannot be followed here. */
bool recall_plan(const struct translation *translation, const struct version *version);

/* The addresses that an entry covers. */
#pragma once

#include "binary/dwarf/entries.h"

/* Appends a layer with `value` for each range that is live, in the entry's own order. */
void ranges_read(const struct entry *entry, uint32_t value, layer_vector *layers);

/* What a function's entry, and the entries that it refers to, say about it. */
#pragma once

#include "binary/dwarf/dwarf.h"

/* Never NULL. Copies that say nothing of their own share the description of their origin. */
const struct source_function *dwarf_function_at(struct dwarf_unit *unit, uint64_t offset);

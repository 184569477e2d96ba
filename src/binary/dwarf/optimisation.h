/* Whether a unit's code was optimised. DWARF does not say, but each compiler has a sign. */
#pragma once

#include "binary/dwarf/dwarf.h"

/* True also where nothing tells. The unit must be open. */
bool unit_is_optimised(struct dwarf_unit *unit);

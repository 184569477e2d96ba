/* The units that -gsplit-dwarf leaves in other files. Whatever is missing gets one warning. */
#pragma once

#include "binary/dwarf/dwarf.h"

/* The unit that has the functions of an open unit: for a skeleton the one in its .dwo or .dwp file
 * if that is found, and otherwise the unit itself. */
struct dwarf_unit *dwarf_full_unit(struct dwarf_unit *unit);

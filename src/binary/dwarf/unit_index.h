/* Opens a binary's DWARF, and finds the unit that has the code at an address. */
#pragma once

#include "binary/dwarf/dwarf.h"

/* NULL if the binary has none. The binary owns it. */
struct dwarf *dwarf_of(struct binary *binary);

/* The unit with code at an address, or NULL. Narrows `extent` to where that holds. */
struct dwarf_unit *dwarf_unit_at(struct dwarf *dwarf, uint64_t address,
                                 struct address_range *extent);

/* The file into which dwz moved the DWARF that several binaries share. */
#pragma once

#include "binary/dwarf/dwarf.h"

/* NULL, with one warning, if it is not found. */
struct dwarf_file *dwarf_shared_file(struct dwarf *dwarf);

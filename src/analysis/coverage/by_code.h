/* Coverage without sources: a function is a symbol, or in stripped code an entry of .eh_frame. */
#pragma once

#include "analysis/coverage/covered.h"
#include "analysis/source/heat.h"
#include "binary/binary.h"

/* Counts functions and instructions. The heat is the binary's, as module 0. */
void binary_cover_code(struct binary *binary, const struct heat *heat,
                       struct covered_module *module);

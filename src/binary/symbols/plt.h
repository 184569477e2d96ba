/* Names the stubs of the procedure linkage table, by the GOT slot that each jumps through. */
#pragma once

#include "binary/symbols/symbols.h"

/* The bounds of the PLT section that holds an address. False if none does. */
bool plt_section_at(const struct binary *binary, uint64_t address, struct address_range *bounds);

/* Gives a symbol for each stub by rising address, and ".plt" for the code between them. The
 * caller frees their names. */
void plt_read_stubs(struct binary *binary, symbol_vector *stubs);

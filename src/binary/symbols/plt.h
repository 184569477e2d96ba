/* Names the stubs of the procedure linkage table, by the GOT slot that each jumps through. */
#pragma once

#include "binary/binary.h"
#include "binary/symbols/symbol.h"

/* The bounds of the PLT section that holds an address. False if none does. */
bool plt_section_at(const struct binary *binary, uint64_t address, struct address_range *bounds);

/* Names the resolver of an IFUNC, which is never in a PLT. */
typedef const struct symbol *function_finder(struct binary *binary, uint64_t address);

/* Gives a symbol for each stub by rising address, and ".plt" for the code between them. The
 * caller frees their names. */
void plt_read_stubs(struct binary *binary, function_finder *function_at, symbol_vector *stubs);

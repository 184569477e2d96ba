/*
 * A binary's symbols, gathered from its symbol tables, its debug file's, MiniDebugInfo, Go's
 * function table and its PLT. Where several name one address, the most public stands for them.
 */
#pragma once

#include "binary/binary.h"
#include "binary/symbols/symbol.h"

/* The function, or the variable, that covers an address. NULL if none does. */
const struct symbol *binary_function_at(struct binary *binary, uint64_t address);
const struct symbol *binary_data_at(struct binary *binary, uint64_t address);

/* Like binary_function_at(), and narrows `extent` to where the answer is the same. */
const struct symbol *binary_function_over(struct binary *binary, uint64_t address,
                                          struct address_range *extent);

/* Appends each function or label that the binary defines under a name, once for each address:
 * static functions and symbol versions can make several. The name may be any alias, mangled or
 * demangled, with or without its parameters. PLT stubs match only as "name@plt". */
void binary_find_functions(struct binary *binary, const char *name, symbol_vector *found);

/* Appends each function whose name, mangled or without its parameters, matches a glob. */
void binary_match_functions(struct binary *binary, const char *glob, symbol_vector *found);

/* One symbol of any kind by its exact name, a global one for choice. False if there is none. */
bool binary_find_symbol(struct binary *binary, const char *name, struct symbol *symbol);

/* The same from the file's own tables alone, so that no debug file is looked for or fetched. */
bool binary_find_own_symbol(struct binary *binary, const char *name, struct symbol *symbol);

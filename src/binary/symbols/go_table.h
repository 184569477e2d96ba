/* The table of functions, lines and inlined calls that Go keeps even in a stripped program. */
#pragma once

#include "binary/binary.h"
#include "binary/source/source_types.h"
#include "binary/symbols/symbol.h"

struct go_table;

/* NULL unless the binary has one that footfall can read. The binary owns it. */
struct go_table *go_table_of(struct binary *binary);

/* False past the last. */
bool go_table_function(const struct go_table *table, size_t index, struct symbol *symbol);

/* As binary_source_at(), narrowing the place's extent. */
void go_table_source_at(struct go_table *table, uint64_t address, struct source_place *place);

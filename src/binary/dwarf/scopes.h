/* The functions of a unit, and the calls that were inlined into them. */
#pragma once

#include "binary/dwarf/dwarf.h"

void scope_table_destroy(struct scope_table *table);

/* Fills in a place's frames, given the file and line of the first, and narrows its extent. The
 * depth stays as it is if no function has the address. */
void scopes_find(struct dwarf_unit *unit, uint64_t address, struct source_place *place);

void scopes_list(struct dwarf_unit *unit, source_instance_vector *instances);

/* A unit's line table. Its files and its rows are each read on first use. */
#pragma once

#include "binary/dwarf/dwarf.h"

void line_table_destroy(struct line_table *table);

/* A file by the number that rows and entries use, or NULL. */
const struct source_file *lines_file(struct dwarf_unit *unit, uint64_t number);
const struct source_file *lines_all_files(struct dwarf_unit *unit, size_t *count);

/* Sets the frame's file and line, if it has any. Narrows `extent` to where they hold. */
bool lines_find(struct dwarf_unit *unit, uint64_t address, struct source_frame *frame,
                struct address_range *extent);

/* `dropped` gets the rows of code that the linker left out. */
void lines_list(struct dwarf_unit *unit, source_line_vector *lines, source_line_vector *dropped);

/*
 * What a binary's debug information says about source code: the line and the inlined calls at an
 * address, and for coverage all the lines and functions of each compilation unit. A unit is
 * indexed when it is first asked about.
 */
#pragma once

#include "binary/binary.h"
#include "binary/source/source_types.h"

/* False, with a depth of 0, where the debug information says nothing. */
bool binary_source_at(struct binary *binary, uint64_t address, struct source_place *place);

/* 0 without debug information. Units are numbered from 0. */
size_t binary_unit_count(struct binary *binary);

/* The files that a unit's lines may refer to, for skipping units. It reads no lines. */
const struct source_file *binary_unit_files(struct binary *binary, size_t unit, size_t *count);

/* Appends the rows of a unit's line table, without those of code that the linker dropped. */
void binary_unit_lines(struct binary *binary, size_t unit, source_line_vector *lines);

/* Appends every copy of a function in the unit that has code. */
void binary_unit_functions(struct binary *binary, size_t unit, source_instance_vector *instances);

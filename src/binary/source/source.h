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

void binary_read_unit(struct binary *binary, size_t unit, struct source_unit *contents);

/* The same for one function of a Go program that has no DWARF, as `go test` links them. */
void binary_read_go_function(struct binary *binary, struct address_range function,
                             struct source_unit *contents);

void source_unit_deinit(struct source_unit *unit);

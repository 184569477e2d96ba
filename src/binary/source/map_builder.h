/* Reads a binary's code map from its DWARF, or without any from Go's own table. */
#pragma once

#include "binary/binary.h"
#include "binary/source/code_map.h"

/* Whether a file that is not the user's own is wanted too. */
typedef bool foreign_file_test(void *context, const char *path);

/* Whether there is anything to build a map from. */
bool map_builder_can_read(struct binary *binary);

/* Maps the functions that have lines in wanted files. Unless `own`, the binary has no files of the
 * user's. `wants` may be NULL. */
void map_builder_read(struct binary *binary, bool own, foreign_file_test *wants, void *context,
                      struct code_map *map);

/* ARM code is Thumb or not by the function. */
enum isa binary_isa_at(struct binary *binary, uint64_t address);

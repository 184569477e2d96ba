/* Where a structure keeps a member, for reading a target's own data. */
#pragma once

#include "binary/binary.h"

/* Of the first definition of `struct NAME`: the member's offset, and the structure's size. False if
 * the binary has no DWARF, or no such structure with that member. */
bool binary_find_member(struct binary *binary, const char *structure, const char *member,
                        uint64_t *offset, uint64_t *size);

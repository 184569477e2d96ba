/* A binary's .eh_frame, which is found even where there are no section headers. */
#pragma once

#include "binary/dwarf/cfi_table.h"

/* It is empty if the binary has none. The binary owns it. */
struct cfi_table *binary_eh_frame(struct binary *binary);

/* The bounds of a function, even in stripped code: see cfi_find_bounds(). */
static inline bool binary_frame_bounds(struct binary *binary, uint64_t address,
                                       struct address_range *bounds)
{
    return cfi_find_bounds(binary_eh_frame(binary), address, bounds);
}

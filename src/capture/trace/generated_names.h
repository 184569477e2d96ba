/*
 * The names that an address space's JIT gives its code. A JIT reuses addresses, so a block is
 * described at the address that stands for the code that is there now: see jit_table_alias().
 */
#pragma once

#include "binary/address_range.h"
#include "binary/search/binaries.h"
#include "recording/model/recording.h"

struct generated_names {
    struct binaries *binaries;
    module_id module; /* none until generated code has run */
    uint64_t key;
    size_t entries_seen;
};

/* Call it for each module that code is found in. */
void generated_names_follow(struct generated_names *names, const struct recording *recording,
                            module_id module);

/* Reads what the JIT has written since. Unless `thoroughly`, a JIT that has named nothing so far is
 * taken to be one that never does. */
void generated_names_refresh(const struct generated_names *names, bool thoroughly);

/* What a block's row holds for the code at `address`, in a mapping with that bias and shift. */
struct trace_place generated_names_place(const struct generated_names *names, module_id module,
                                         uint64_t address, uint64_t bias, uint64_t shift);

/* Gives each range once whose code was named anew, and so must be described again. */
bool generated_names_next_replaced(struct generated_names *names, struct address_range *range);

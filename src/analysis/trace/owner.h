/* Which function an address of a trace is in. */
#pragma once

#include "recording/model/recording.h"

struct owner {
    function_id function; /* canonical, and not an inlined one */
    int64_t offset;       /* from its first instruction; a cold part may lie before that */
    bool is_start;        /* the address is its first instruction */
    bool is_vague;        /* nothing is known of its bounds: the name is only this address */
};

struct owner owner_of_address(struct recording *recording, module_id module, uint64_t address);
struct owner owner_of_block_start(struct recording *recording, block_id block);
struct owner owner_of_block_end(struct recording *recording, block_id block);

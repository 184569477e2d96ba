/* Which function an address of a trace is in. */
#pragma once

#include "recording/model/recording.h"

struct owner {
    function_id function; /* canonical, and not an inlined one */
    function_id copy;     /* the row of the part or clone that holds the address */
    int64_t offset;       /* from the first instruction of that */
    bool is_start;        /* the address is a way into the function */
    bool is_vague;        /* nothing is known of its bounds: the name is only this address */
};

struct owner owner_of_address(struct recording *recording, module_id module, uint64_t address);
struct owner owner_of_block_start(struct recording *recording, block_id block);
struct owner owner_of_block_end(struct recording *recording, block_id block);

/* The function that an edge enters (canonical, not inlined), or none: a call enters one, and so
 * does whatever else comes from outside a function to its first instruction. */
function_id trace_edge_callee(struct recording *recording, block_id from, block_id to);

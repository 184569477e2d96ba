#include "analysis/trace/owner.h"

#include "recording/model/function_identity.h"
#include "recording/model/lookup.h"

struct owner owner_of_address(struct recording *recording, module_id module, uint64_t address)
{
    frame_id frame = lookup_outermost(recording, lookup_address(recording, module, address));
    function_id id = recording->frames.items[frame].function;
    const struct function *function = &recording->functions.items[id];
    bool is_vague = (function->flags & FUNCTION_NO_SYMBOL) && function->size <= 1;
    int64_t offset = (int64_t)(address - function->address);
    bool is_start = !is_vague && !offset && function_stem(recording, function).copy != COPY_COLD;
    return (struct owner){lookup_canonical(recording, id), id, offset, is_start, is_vague};
}

struct owner owner_of_block_start(struct recording *recording, block_id block)
{
    const struct trace_block *row = &recording->trace.blocks.items[block];
    return owner_of_address(recording, row->module, row->address);
}

struct owner owner_of_block_end(struct recording *recording, block_id block)
{
    return owner_of_address(recording, recording->trace.blocks.items[block].module,
                            trace_block_last_address(recording, block));
}

function_id trace_edge_callee(struct recording *recording, block_id from, block_id to)
{
    struct owner callee = owner_of_block_start(recording, to);
    if (recording->trace.blocks.items[from].last_kind == INSTRUCTION_CALL)
        return callee.function;
    bool enters = callee.is_start &&
                  (!from || owner_of_block_end(recording, from).function != callee.function);
    return enters ? callee.function : 0;
}

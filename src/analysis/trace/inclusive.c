#include "analysis/trace/inclusive.h"

#include "analysis/trace/owner.h"
#include "base/memory.h"

struct open_call {
    uint64_t edge, began;
    uint32_t depth; /* of the callee */
    function_id callee;
};

struct open_calls {
    VECTOR(struct open_call) calls;
    struct map callees; /* function_id -> whether it is among them */
    uint64_t clock;     /* instructions on this coroutine */
};

static void close_deeper_than(struct inclusive *inclusive, struct open_calls *nest, int64_t depth)
{
    for (; nest->calls.count && vector_last(&nest->calls)->depth > depth; nest->calls.count--) {
        const struct open_call *call = vector_last(&nest->calls);
        map_at(&inclusive->sums, call->edge)->value += nest->clock - call->began;
        map_at(&nest->callees, call->callee)->value = false;
    }
}

void inclusive_finish(struct inclusive *inclusive)
{
    map_for_each(entry, &inclusive->nests) {
        struct open_calls *nest = entry->pointer;
        close_deeper_than(inclusive, nest, -1);
        vector_deinit(&nest->calls);
        map_deinit(&nest->callees);
        free(nest);
    }
    map_clear(&inclusive->nests);
    inclusive->nest = NULL;
}

void inclusive_deinit(struct inclusive *inclusive)
{
    inclusive_finish(inclusive);
    map_deinit(&inclusive->nests);
    map_deinit(&inclusive->sums);
    free(inclusive->owners);
}

static const struct owner *owner_of(struct inclusive *inclusive, block_id block)
{
    if (!inclusive->owners)
        inclusive->owners =
            memory_allocate(inclusive->recording->trace.blocks.count, sizeof(struct owner));
    if (!inclusive->owners[block].function)
        inclusive->owners[block] = owner_of_block_start(inclusive->recording, block);
    return &inclusive->owners[block];
}

static void open_call(struct inclusive *inclusive, block_id from, block_id to, uint32_t depth)
{
    struct open_calls *nest = inclusive->nest;
    function_id callee = owner_of(inclusive, to)->function;
    struct map_entry *is_open = map_at(&nest->callees, callee);
    if (!is_open->value)
        vector_push(&nest->calls,
                    (struct open_call){map_key(from, to), nest->clock, depth, callee});
    is_open->value = true;
}

void inclusive_take(struct inclusive *inclusive, const struct replay_step *step,
                    struct replay_stack stack, bool has_edge)
{
    if (step->thread != inclusive->thread)
        inclusive_finish(inclusive);
    if (!inclusive->nest || stack.context != inclusive->context) {
        struct map_entry *entry = map_at(&inclusive->nests, stack.context);
        inclusive->nest = entry->pointer =
            entry->pointer ? entry->pointer : MEMORY_NEW(struct open_calls);
        inclusive->thread = step->thread;
        inclusive->context = stack.context;
    }
    struct open_calls *nest = inclusive->nest;
    close_deeper_than(inclusive, nest, stack.depth);
    if (trace_entry_may_begin_function(step->entry))
        open_call(inclusive, 0, step->block, stack.depth);
    nest->clock += trace_block_code(inclusive->recording, step->block).count;
    if (!has_edge || !step->next)
        return;
    if (inclusive->recording->trace.blocks.items[step->block].last_kind == INSTRUCTION_CALL)
        open_call(inclusive, step->block, step->next, stack.depth + 1);
    else if (owner_of(inclusive, step->next)->is_start &&
             trace_edge_callee(inclusive->recording, step->block, step->next))
        open_call(inclusive, step->block, step->next, stack.depth);
}

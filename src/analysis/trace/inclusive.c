#include "analysis/trace/inclusive.h"

#include "analysis/trace/owner.h"
#include "analysis/trace/trace_counts.h"
#include "base/memory.h"

/* A loop of tail calls takes the same few edges again and again, all at one depth. */
enum {
    TAIL_CALL_SEARCH = 256
};

enum {
    START_UNKNOWN,
    START_NO,
    START_YES
};

struct open_call {
    uint64_t edge;
    uint32_t depth;        /* of the callee */
    uint64_t count, began; /* how many such calls are open, and the sum of their clocks */
};

struct open_calls {
    VECTOR(struct open_call) calls;
    uint64_t clock; /* instructions on this coroutine */
};

static void close_deeper_than(struct inclusive *inclusive, struct open_calls *nest, int64_t depth)
{
    for (; nest->calls.count && vector_last(&nest->calls)->depth > depth; nest->calls.count--) {
        const struct open_call *call = vector_last(&nest->calls);
        map_at(&inclusive->sums, call->edge)->value += call->count * nest->clock - call->began;
    }
}

void inclusive_finish(struct inclusive *inclusive)
{
    map_for_each(entry, &inclusive->nests) {
        struct open_calls *nest = entry->pointer;
        close_deeper_than(inclusive, nest, -1);
        vector_deinit(&nest->calls);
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
    free(inclusive->starts);
}

static void open_call(struct open_calls *nest, uint64_t edge, uint32_t depth)
{
    struct open_call *call = NULL;
    for (size_t i = nest->calls.count; !call && i && nest->calls.count - i < TAIL_CALL_SEARCH &&
                                       nest->calls.items[i - 1].depth == depth;
         i--)
        if (nest->calls.items[i - 1].edge == edge)
            call = &nest->calls.items[i - 1];
    call = call ? call : vector_push(&nest->calls, (struct open_call){edge, depth});
    call->count++;
    call->began += nest->clock;
}

static bool is_tail_call(struct inclusive *inclusive, const struct replay_step *step)
{
    struct recording *recording = inclusive->recording;
    if (!inclusive->starts)
        inclusive->starts = memory_allocate(recording->trace.blocks.count, 1);
    uint8_t *starts = &inclusive->starts[step->next];
    if (*starts == START_UNKNOWN)
        *starts = owner_of_block_start(recording, step->next).is_start ? START_YES : START_NO;
    return *starts == START_YES && trace_edge_callee(recording, step->block, step->next);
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
    if (trace_entry_begins_function(step->entry))
        open_call(nest, step->block, stack.depth);
    nest->clock += trace_block_code(inclusive->recording, step->block).count;
    if (!has_edge || !step->next)
        return;
    if (inclusive->recording->trace.blocks.items[step->block].last_kind == INSTRUCTION_CALL)
        open_call(nest, map_key(step->block, step->next), stack.depth + 1);
    else if (is_tail_call(inclusive, step))
        open_call(nest, map_key(step->block, step->next), stack.depth);
}

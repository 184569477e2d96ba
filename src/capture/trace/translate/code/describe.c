#include "capture/trace/translate/code/describe.h"

enum {
    SHARED_BLOCK_LIMIT = 700000,
    /* A fork's routes are copied each time that it gets more. */
    COPIED_ROUTE_LIMIT = TRACE_FORK_ROUTE_LIMIT - PLAN_BLOCK_LIMIT - 1 - 80
};

void describer_deinit(struct describer *describer)
{
    map_deinit(&describer->blocks);
}

static void classify(struct trace_block *row, const struct decoded *last, const uint8_t *end)
{
    static const uint8_t kinds[] = {
        [FORM_JUMP] = INSTRUCTION_JUMP,          [FORM_CONDITIONAL] = INSTRUCTION_JUMP,
        [FORM_COUNTED] = INSTRUCTION_JUMP,       [FORM_CALL] = INSTRUCTION_CALL,
        [FORM_INDIRECT_JUMP] = INSTRUCTION_JUMP, [FORM_INDIRECT_CALL] = INSTRUCTION_CALL,
        [FORM_RETURN] = INSTRUCTION_RETURN,
    };
    struct instruction instruction;
    if (last->form < COUNT_OF(kinds)) {
        row->last_kind = kinds[last->form];
        row->last_conditional = form_is_conditional(last->form);
        row->last_indirect = last->form == FORM_INDIRECT_JUMP || last->form == FORM_INDIRECT_CALL;
    } else if (arch_of_isa(ISA_X86_64)->decode(end - last->length, last->length, 0, &instruction)) {
        row->last_kind = instruction.kind;
        row->last_indirect = instruction.indirect;
    }
}

static bool is_same_block(const struct recording *recording, block_id id,
                          const struct planned_block *block, const uint8_t *code)
{
    const struct trace_block *row = &recording->trace.blocks.items[id];
    const struct blob *bytes = &recording->strings.items[row->code];
    return row->module == block->module && row->bias == block->bias &&
           row->address == block->address - block->bias && bytes->size == block->size &&
           !memcmp(bytes->bytes, code, block->size);
}

static block_id describe_block(struct describer *describer, const struct plan *plan,
                               const struct planned_block *block)
{
    struct recording *recording = describer->recording;
    const uint8_t *code = plan->code + block->offset;
    if (describer->blocks.count > SHARED_BLOCK_LIMIT)
        map_clear(&describer->blocks); /* most belong to processes that have ended */
    struct map_entry *known = map_at(&describer->blocks, block->address << 16 ^ block->size);
    if (known->value && is_same_block(recording, (block_id)known->value, block, code))
        return (block_id)known->value;
    uint8_t lengths[PLAN_INSTRUCTION_LIMIT];
    for (size_t i = 0; i < block->count; i++)
        lengths[i] = plan->instructions[block->first + i].length;
    struct trace_block row = {
        .module = block->module,
        .code = recording_intern_bytes(recording, code, block->size),
        .lengths = recording_intern_bytes(recording, lengths, block->count),
        .isa = ISA_X86_64,
        .address = block->address - block->bias,
        .bias = block->bias,
    };
    classify(&row, plan_last_instruction(plan, block), code + block->size);
    known->value = recording->trace.blocks.count;
    vector_push(&recording->trace.blocks, row);
    return (block_id)known->value;
}

static fork_id fork_at(struct code_cache *cache, uint64_t address)
{
    site_id site = cache_site(cache, address, false);
    return cache->sites.items[site].fork;
}

static void describe_routes(struct describer *describer, struct code_cache *cache,
                            const struct plan *plan)
{
    struct trace_tables *tables = &describer->recording->trace;
    struct trace_route route = {.first_leg = (uint32_t)tables->legs.count};
    for (size_t i = 0; i < plan->block_count; i++) {
        const struct planned_block *block = &plan->blocks[i];
        vector_push(&tables->legs,
                    (struct trace_leg){describe_block(describer, plan, block), block->taken});
        route.leg_count++;
        if (!plan_has_side_exit(plan, block))
            continue;
        route.side_exit = form_is_conditional(plan_last_instruction(plan, block)->form);
        route.next = route.side_exit ? fork_at(cache, plan_side_target(plan, block)) : 0;
        vector_push(&tables->routes, route);
    }
    route.side_exit = false;
    route.next =
        plan_ends_in_link(plan) ? fork_at(cache, plan->blocks[plan->block_count - 1].next) : 0;
    vector_push(&tables->routes, route);
}

route_id describe_plan(struct describer *describer, struct code_cache *cache,
                       const struct plan *plan, site_id site)
{
    struct trace_tables *tables = &describer->recording->trace;
    fork_id fork = cache->sites.items[site].current_fork;
    if (tables->forks.items[fork].route_count > COPIED_ROUTE_LIMIT) {
        cache->sites.items[site].current_fork = fork = (fork_id)tables->forks.count;
        vector_push(&tables->forks, (struct trace_fork){0});
    }
    struct trace_fork old = tables->forks.items[fork];
    route_id first = (route_id)tables->routes.count;
    for (uint32_t i = 0; i < old.route_count; i++)
        vector_push(&tables->routes, tables->routes.items[old.first_route + i]);
    describe_routes(describer, cache, plan);
    trace_sink_fill_fork(describer->sink, fork, first, (uint32_t)tables->routes.count - first);
    return first + old.route_count;
}

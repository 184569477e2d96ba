#include "recording/model/trace_tables.h"

static bool block_is_sound(const struct recording *recording, const struct trace_block *block)
{
    const struct blob *lengths = &recording->strings.items[block->lengths];
    if (lengths->size > TRACE_BLOCK_INSTRUCTION_LIMIT)
        return false;
    size_t size = 0;
    for (size_t i = 0; i < lengths->size; i++) {
        if (!lengths->bytes[i])
            return false;
        size += (uint8_t)lengths->bytes[i];
    }
    return block->code ? recording->strings.items[block->code].size == size : lengths->size <= 1;
}

struct error *trace_tables_check(const struct recording *recording)
{
    const struct trace_tables *tables = &recording->trace;
    vector_for_each(block, &tables->blocks)
        if (!block_is_sound(recording, block))
            return error_create("a block's instructions do not add up to its code");
    for (size_t i = 1; i < tables->routes.count; i++) {
        const struct trace_route *route = &tables->routes.items[i];
        if ((uint64_t)route->first_leg + route->leg_count > tables->legs.count)
            return error_create("route %zu has legs that do not exist", i);
    }
    vector_for_each(fork, &tables->forks)
        if ((uint64_t)fork->first_route + fork->route_count > tables->routes.count)
            return error_create("a fork has routes that do not exist");
    vector_for_each(timed, &tables->timed_functions)
        if ((uint64_t)timed->first_value + timed->argument_count + timed->result_count >
            tables->timed_values.count)
            return error_create("a timed function has values that do not exist");
    return NULL;
}

block_id trace_add_place(struct recording *recording, struct trace_place place)
{
    struct trace_block block = {
        .module = place.module, .address = place.address, .bias = place.bias};
    vector_push(&recording->trace.blocks, block);
    return (block_id)recording->trace.blocks.count - 1;
}

fork_id trace_add_place_fork(struct recording *recording, struct trace_place place)
{
    struct trace_tables *tables = &recording->trace;
    vector_push(&tables->legs, (struct trace_leg){.block = trace_add_place(recording, place)});
    vector_push(&tables->routes, (struct trace_route){(uint32_t)tables->legs.count - 1, 1});
    vector_push(&tables->forks, (struct trace_fork){(route_id)tables->routes.count - 1, 1});
    return (fork_id)tables->forks.count - 1;
}

block_id trace_fork_block(const struct trace_tables *tables, fork_id fork)
{
    const struct trace_fork *row = &tables->forks.items[fork];
    if (!row->route_count)
        return 0;
    const struct trace_route *route = &tables->routes.items[row->first_route];
    return route->leg_count ? tables->legs.items[route->first_leg].block : 0;
}

struct trace_code trace_block_code(const struct recording *recording, block_id block)
{
    const struct trace_block *row = &recording->trace.blocks.items[block];
    const struct blob *code = &recording->strings.items[row->code];
    const struct blob *lengths = &recording->strings.items[row->lengths];
    struct trace_code result = {.lengths = (const uint8_t *)lengths->bytes,
                                .count = (uint32_t)lengths->size};
    if (row->code) {
        result.bytes = (const uint8_t *)code->bytes;
        result.size = (uint32_t)code->size;
    } else if (result.count) {
        result.size = result.lengths[0];
    }
    return result;
}

uint64_t trace_block_last_address(const struct recording *recording, block_id block)
{
    struct trace_code code = trace_block_code(recording, block);
    uint64_t address = recording->trace.blocks.items[block].address;
    return code.count ? address + code.size - code.lengths[code.count - 1] : address;
}

bool trace_has_only_branch_records(const struct recording *recording)
{
    bool found = false;
    vector_for_each(block, &recording->trace.blocks) {
        if (block->code)
            return false;
        found |= trace_block_is_record_end(block);
    }
    return found;
}

#include "recording/trace/trace_builder.h"

#include "base/memory.h"
#include "recording/trace/trace_builder_private.h"

struct trace_builder *trace_builder_create(struct recording *recording,
                                           const struct trace_sink_options *options)
{
    struct trace_builder *builder = MEMORY_NEW(struct trace_builder);
    builder->recording = recording;
    builder->sink = trace_sink_create(recording, options);
    builder->stack_pointers = options->stack_pointers;
    return builder;
}

void trace_builder_destroy(struct trace_builder *builder)
{
    if (!builder)
        return;
    vector_for_each(walker, &builder->walkers)
        walker_destroy(*walker);
    vector_deinit(&builder->walkers);
    trace_sink_destroy(builder->sink);
    vector_deinit(&builder->shapes);
    hash_index_deinit(&builder->pieces);
    free(builder);
}

static uint32_t add_piece(struct trace_builder *builder, const struct trace_block *block,
                          struct piece_shape shape)
{
    struct trace_tables *tables = &builder->recording->trace;
    uint64_t hash = hash_pair(shape.start, map_key(block->code, block->last_kind));
    struct hash_probe probe = hash_index_probe(&builder->pieces, hash);
    while (hash_probe_next(&probe)) {
        const struct trace_block *old =
            &tables->blocks.items[builder->shapes.items[probe.row].block];
        if (old->address == block->address && old->bias == block->bias &&
            old->module == block->module && old->code == block->code &&
            old->lengths == block->lengths && old->isa == block->isa &&
            old->last_kind == block->last_kind && old->last_conditional == block->last_conditional)
            return probe.row;
    }
    shape.block = (block_id)tables->blocks.count;
    vector_push(&tables->blocks, *block);
    struct trace_route route = {.first_leg = (uint32_t)tables->legs.count, .leg_count = 1};
    vector_push(&tables->legs, (struct trace_leg){.block = shape.block});
    uint32_t piece = (uint32_t)tables->forks.count;
    vector_push(&tables->forks, (struct trace_fork){(route_id)tables->routes.count, 2});
    vector_push(&tables->routes, route);
    route.side_exit = trace_kind_branches(block->last_kind);
    vector_push(&tables->routes, route);
    vector_resize(&builder->shapes, tables->forks.count);
    builder->shapes.items[piece] = shape;
    hash_index_add(&builder->pieces, hash, piece);
    return piece;
}

/* Fills in the lengths and all of the shape but its block. */
static void measure(const struct piece_code *code, uint8_t *lengths, struct piece_shape *shape)
{
    const struct arch *arch = arch_of_isa(code->isa);
    uint32_t limit = MIN(code->count ? code->count : UINT32_MAX, TRACE_BLOCK_INSTRUCTION_LIMIT);
    size_t size = 0;
    while (code->bytes && shape->count < limit && size < code->size) {
        struct instruction instruction = {0};
        uint8_t given = code->lengths ? code->lengths[shape->count] : 0;
        bool wanted = !code->lengths || shape->count + 1 == limit;
        if (!wanted || !arch ||
            !arch->decode(code->bytes + size, code->size - size, shape->start + size, &instruction))
            instruction = (struct instruction){0};
        instruction.length = given ? given : instruction.length;
        if (!instruction.length || instruction.length > code->size - size)
            break;
        shape->last = shape->start + size;
        shape->instruction = instruction;
        lengths[shape->count++] = instruction.length;
        size += instruction.length;
        if (instruction.kind != INSTRUCTION_PLAIN)
            break;
    }
    shape->end = shape->start + size;
}

uint32_t trace_builder_piece(struct trace_builder *builder, const struct piece_code *code)
{
    uint8_t lengths[TRACE_BLOCK_INSTRUCTION_LIMIT];
    uint64_t start = code->place.address + code->place.bias;
    struct piece_shape shape = {.start = start, .last = start};
    measure(code, lengths, &shape);
    shape.instruction.conditional |= code->conditional;
    struct trace_block block = {
        .module = code->place.module,
        .isa = (uint8_t)code->isa,
        .last_kind = shape.instruction.kind,
        .last_conditional = shape.instruction.conditional,
        .last_indirect = shape.instruction.indirect,
        .address = code->place.address,
        .bias = code->place.bias,
    };
    if (shape.count) {
        block.code = recording_intern_bytes(builder->recording, code->bytes, shape.end - start);
    } else {
        lengths[shape.count++] = 1;
        shape.end = start + 1;
    }
    block.lengths = recording_intern_bytes(builder->recording, lengths, shape.count);
    return add_piece(builder, &block, shape);
}

struct piece_shape trace_builder_shape(const struct trace_builder *builder, uint32_t piece)
{
    return builder->shapes.items[piece];
}

uint32_t builder_record_end(struct trace_builder *builder, struct trace_place place,
                            enum instruction_kind kind)
{
    struct trace_block block = {
        .module = place.module,
        .lengths = recording_intern_bytes(builder->recording, "\1", 1),
        .last_kind = (uint8_t)kind,
        .address = place.address,
        .bias = place.bias,
    };
    uint64_t start = place.address + place.bias;
    return add_piece(builder, &block,
                     (struct piece_shape){0, start, start, start + 1, 1, {1, (uint8_t)kind}});
}

struct error *trace_builder_tick(struct trace_builder *builder)
{
    vector_for_each(walker, &builder->walkers)
        walker_flush(*walker);
    return trace_sink_tick(builder->sink);
}

struct error *trace_builder_finish(struct trace_builder *builder)
{
    while (builder->walkers.count)
        trace_walker_close(builder->walkers.items[0]);
    return trace_sink_finish(builder->sink);
}

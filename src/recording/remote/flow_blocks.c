/* The blocks that a flow has been told of. */
#include "recording/remote/flow_private.h"

#include "base/memory.h"
#include <string.h>

void flow_blocks_init(struct flow_blocks *blocks)
{
    *blocks = (struct flow_blocks){0};
    vector_resize(&blocks->rows, 1);
    vector_resize(&blocks->links, 1);
}

void flow_blocks_deinit(struct flow_blocks *blocks)
{
    vector_for_each(block, &blocks->rows) {
        free((void *)block->code.bytes);
        free((void *)block->code.lengths);
    }
    vector_deinit(&blocks->rows);
    vector_deinit(&blocks->links);
    hash_index_deinit(&blocks->index);
    map_deinit(&blocks->facts);
    map_deinit(&blocks->marks);
    map_deinit(&blocks->guards);
}

static bool same_code(const struct piece_code *first, const struct piece_code *second)
{
    return first->place.module == second->place.module &&
           first->place.address == second->place.address &&
           first->place.bias == second->place.bias && first->isa == second->isa &&
           first->size == second->size &&
           (!first->size || !memcmp(first->bytes, second->bytes, first->size));
}

/* Finds the last instruction, and whether an `it` in this block or the one before covers it. */
static void decode(struct flow_blocks *blocks, struct flow_block *block)
{
    const struct piece_code *code = &block->code;
    const struct arch *arch = arch_of_isa(code->isa);
    uint64_t guards = map_value(&blocks->guards, block->start);
    for (uint32_t i = 0; i < code->count; i++) {
        block->last = block->end;
        block->end += code->lengths[i];
        block->has_mark |=
            flow_blocks_mark(blocks, code->place.module, block->last, FACT_START | FACT_STOP);
        if (i + 1 < code->count && code->isa != ISA_THUMB)
            continue;
        struct instruction *instruction = &block->instruction;
        if (!arch->decode(code->bytes + (block->last - block->start), code->lengths[i], block->last,
                          instruction))
            *instruction = (struct instruction){0};
        instruction->length = code->lengths[i];
        block->code.conditional = guards && instruction_ends_block(instruction);
        instruction->conditional |= block->code.conditional;
        instruction->accesses &= !guards;
        guards = guards ? guards - 1 : instruction->guards;
    }
    if (guards)
        map_at(&blocks->guards, block->end)->value = guards;
    if (block->instruction.kind == INSTRUCTION_CALL)
        map_at(&blocks->facts, block->end)->value |= FACT_AFTER_CALL;
}

static uint8_t way_out(const struct instruction *instruction)
{
    if (instruction->conditional) /* the fast way could not tell whether it was taken */
        return 0;
    if (instruction->kind == INSTRUCTION_RETURN)
        return ARRIVAL_RETURN;
    return instruction->indirect ? ARRIVAL_INDIRECT : 0;
}

uint32_t flow_blocks_intern(struct flow_blocks *blocks, const struct piece_code *code)
{
    uint64_t start = code->place.address + code->place.bias;
    uint64_t hash = hash_pair(start, code->size ? hash_bytes(code->bytes, code->size) : 0);
    struct hash_probe probe = hash_index_probe(&blocks->index, hash);
    while (hash_probe_next(&probe))
        if (same_code(&blocks->rows.items[probe.row].code, code))
            return probe.row;

    struct flow_block block = {.code = *code, .start = start, .last = start, .end = start};
    if (code->bytes) {
        block.code.bytes = memory_copy(code->bytes, code->size);
        block.code.lengths = memory_copy(code->lengths, code->count);
        decode(blocks, &block);
    } else {
        block.code.lengths = NULL;
        block.code.count = 1;
    }
    uint32_t number = (uint32_t)blocks->rows.count;
    vector_push(&blocks->rows, block);
    vector_push(&blocks->links, (struct block_links){.leaves_by = way_out(&block.instruction)});
    hash_index_add(&blocks->index, hash, number);
    return number;
}

uint64_t flow_block_address(const struct flow_block *block, uint32_t instruction)
{
    uint64_t address = block->start;
    for (uint32_t i = 0; i < instruction && block->code.lengths; i++)
        address += block->code.lengths[i];
    return address;
}

uint32_t flow_blocks_slice(struct flow_blocks *blocks, uint32_t block, uint32_t from, uint32_t to)
{
    const struct flow_block *whole = &blocks->rows.items[block];
    if (from >= to)
        return 0;
    if (to - from == whole->code.count)
        return block;
    uint64_t start = flow_block_address(whole, from);
    struct piece_code code = whole->code;
    code.place.address += start - whole->start;
    code.bytes += start - whole->start;
    code.size = flow_block_address(whole, to) - start;
    code.lengths += from;
    code.count = to - from;
    return flow_blocks_intern(blocks, &code);
}

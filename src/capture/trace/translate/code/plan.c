#include "capture/trace/translate/code/plan.h"

#include "arch/arch.h"
#include "capture/trace/translate/code/stamp_sites.h"

enum {
    BLOCK_INSTRUCTION_LIMIT = 64,
    READ_AHEAD = 96 /* bytes */
};

void plan_begin(struct superblock_plan *plan, uint64_t address)
{
    plan->address = address;
    plan->hot = plan->was_known = plan->is_timed = false;
    plan->block_count = plan->instruction_count = plan->code_size = plan->call_count = 0;
}

bool plan_is_barrier(const struct plan_context *context, uint64_t address)
{
    return u64_vector_contains(context->barriers, address);
}

static bool must_open_plan(const struct plan_context *context, uint64_t address)
{
    return plan_is_barrier(context, address) ||
           (context->stamps && map_find(&context->stamps->entries, address));
}

static bool ends_block(const struct planned_block *block, const struct decoded *decoded)
{
    if (decoded->form != FORM_PLAIN || decoded->traits & LOADS_STACK_POINTER)
        return true;
    /* Code that patches itself must then branch or serialize, but some gets by without. */
    return block->changeable &&
           (decoded->traits & SERIALIZES ||
            (decoded->traits & RIP_RELATIVE && (uint32_t)decoded->displacement < PAGE_BYTES / 4));
}

static void read_instructions(struct superblock_plan *plan, const struct plan_context *context,
                              struct planned_block *block, uint64_t region_end)
{
    uint8_t *code = plan->code + block->offset;
    size_t available = 0, room = PLAN_CODE_LIMIT - block->offset;
    size_t limit = MIN(BLOCK_INSTRUCTION_LIMIT, PLAN_INSTRUCTION_LIMIT - block->first);
    while (block->count < limit && block->size + (size_t)ARCH_LONGEST_INSTRUCTION <= room) {
        uint64_t address = block->address + block->size;
        struct decoded *decoded = &plan->instructions[block->first + block->count];
        bool opens_plan = !block->first && !block->count;
        if (available - block->size < ARCH_LONGEST_INSTRUCTION)
            available += source_read(context->source, block->address + available, code + available,
                                     MIN(READ_AHEAD, room - available));
        if (address >= region_end || (!opens_plan && must_open_plan(context, address)) ||
            !decode_instruction(code + block->size, available - block->size, decoded) ||
            (!opens_plan && form_stands_alone(decoded->form)))
            break;
        block->count++;
        block->size += decoded->length;
        if (ends_block(block, decoded))
            break;
    }
}

static bool keeps_code(const struct superblock_plan *plan, const struct planned_block *block)
{
    const uint8_t *code = plan->code + block->offset;
    for (size_t i = block->first; i < block->first + block->count; i++) {
        const struct decoded *decoded = &plan->instructions[i];
        if (decoded->traits & SERIALIZES || form_is_indirect(decoded->form) ||
            decode_may_store(code, decoded->length))
            return false;
        code += decoded->length;
    }
    return true;
}

static bool counts_as_call(unsigned form)
{
    return form_is_call(form) || form == FORM_RETURN;
}

static bool has_open_call(const struct superblock_plan *plan)
{
    int open = 0;
    for (size_t i = 0; i < plan->block_count; i++) {
        unsigned form = plan_last_instruction(plan, &plan->blocks[i])->form;
        open += form_is_call(form) - (form == FORM_RETURN);
    }
    return open > 0;
}

struct planned_block *plan_add_block(struct superblock_plan *plan,
                                     const struct plan_context *context, uint64_t address)
{
    const struct source_region *region = source_find(context->source, address);
    if (!region || (plan->block_count && region->changeable && !plan->hot))
        return NULL;
    struct planned_block *block = &plan->blocks[plan->block_count];
    *block = (struct planned_block){.address = address,
                                    .bias = region->bias,
                                    .shift = region->shift,
                                    .module = region->module,
                                    .first = plan->instruction_count,
                                    .offset = plan->code_size,
                                    .changeable = region->changeable};
    read_instructions(plan, context, block, region->end);
    if (!block->count)
        return NULL;
    unsigned form = plan_last_instruction(plan, block)->form;
    bool direct = form == FORM_JUMP || form == FORM_CALL;
    block->taken = direct || form_is_indirect(form) || form == FORM_FAR;
    block->next = direct         ? plan_branch_target(plan, block)
                  : block->taken ? 0
                                 : address + block->size;
    block->keeps_code =
        block->changeable && plan->hot && !context->has_remote_fences && keeps_code(plan, block);
    block->must_look_up = context->stamps && form == FORM_RETURN && !has_open_call(plan);
    plan->block_count++;
    plan->instruction_count += block->count;
    plan->code_size += block->size;
    plan->call_count += counts_as_call(form);
    return block;
}

void plan_drop_last_block(struct superblock_plan *plan)
{
    const struct planned_block *block = &plan->blocks[--plan->block_count];
    plan->call_count -= counts_as_call(plan_last_instruction(plan, block)->form);
    plan->instruction_count = block->first;
    plan->code_size = block->offset;
}

bool plan_may_continue(const struct superblock_plan *plan, const struct planned_block *block)
{
    const struct decoded *last = plan_last_instruction(plan, block);
    return (!block->changeable || plan->hot) && plan->block_count < PLAN_BLOCK_LIMIT &&
           plan->call_count < PLAN_CALL_LIMIT && last->form < FORM_TRAP && !block->must_look_up &&
           !(last->traits & LOADS_STACK_POINTER);
}

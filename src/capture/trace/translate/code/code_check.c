#include "capture/trace/translate/code/code_check.h"

/* Another page could be unmapped by now, though the thread will not come to it. */
static bool lies_in_page_of(const struct planned_block *block, uint64_t address)
{
    return (block->address ^ address) < PAGE_BYTES &&
           ((block->address + block->size - 1) ^ address) < PAGE_BYTES;
}

static const struct planned_block *end_of_stretch(const struct superblock_plan *plan,
                                                  const struct planned_block *first)
{
    const struct planned_block *block = first + 1;
    while (block < plan->blocks + plan->block_count && block[-1].keeps_code && block->changeable &&
           lies_in_page_of(block, first->address))
        block++;
    return block;
}

static bool is_repeated(const struct superblock_plan *plan, const struct planned_block *first,
                        const struct planned_block *block)
{
    for (const struct planned_block *earlier = first; earlier < block; earlier++)
        if (block->address >= earlier->address &&
            block->address + block->size <= earlier->address + earlier->size &&
            !memcmp(plan->code + earlier->offset + (block->address - earlier->address),
                    plan->code + block->offset, block->size))
            return true;
    return false;
}

/* r10 holds `base`. Loads are aligned, because the JVM sets the alignment-check flag in such code
 * to identify the CPU. */
static void compare(struct emitter *out, uint64_t base, uint64_t address, const uint8_t *code,
                    size_t size, uint32_t stub)
{
    for (size_t done = 0, step; done < size; done += step) {
        int32_t at = (int32_t)(address + done - base);
        step = sizeof(uint64_t);
        while (step > 1 && ((address + done) % step || done + step > size))
            step = step == sizeof(uint64_t) ? sizeof(uint32_t) : 1;
        emit_compare_at_r10(out, at, code + done, step);
        emit_jump(out, IF_NOT_EQUAL, stub);
    }
}

const struct planned_block *code_check_write(struct generator *generator,
                                             const struct planned_block *first)
{
    const struct superblock_plan *plan = generator->plan;
    const struct planned_block *end = end_of_stretch(plan, first);
    struct emitter *out = &generator->out;
    generator_swap_out(generator);
    emit_store_state(out, STATE_OFFSET(rax), RAX);
    generator_hold(generator, HELD_RAX_SAVED, MARK_STILL);
    emit_flags_to_ax(out);
    emit_store_state(out, STATE_OFFSET(flags), RAX);
    generator_hold(generator, HELD_RAX_SAVED | HELD_FLAGS_SAVED, MARK_STILL);
    uint32_t stub = generator_add_stub(generator, STUB_STALE, 0);
    emit_load_number(out, R10, first->address);
    for (const struct planned_block *block = first, *next; block < end; block = next) {
        next = block + 1;
        if (is_repeated(plan, first, block))
            continue;
        size_t size = block->size;
        for (; next < end && next->address == block->address + size; next++)
            size += next->size;
        compare(out, first->address, block->address, plan->code + block->offset, size, stub);
    }
    emit_load_state(out, RAX, STATE_OFFSET(flags));
    emit_flags_from_ax(out);
    emit_load_state(out, RAX, STATE_OFFSET(rax));
    generator_hold(generator, 0, MARK_STILL);
    return end;
}

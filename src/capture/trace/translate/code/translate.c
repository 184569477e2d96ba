#include "capture/trace/translate/code/translate.h"

#include "capture/trace/translate/code/generate.h"
#include <linux/rseq.h>

enum {
    RSEQ_REACH = 256
}; /* bytes between naming a sequence and its start */

/* A first translation guesses that no conditional branch is taken, so it should not go far. */
enum {
    FIRST_BLOCK_LIMIT = 12,
    FIRST_INSTRUCTION_LIMIT = 48
};

static bool plan_holds(const struct plan *plan, uint64_t address)
{
    for (size_t i = 0; i < plan->block_count; i++)
        if (address - plan->blocks[i].address < plan->blocks[i].size)
            return true;
    return false;
}

static bool should_go_on(const struct translation *translation, const struct planned_block *block)
{
    const struct plan *plan = translation->plan;
    unsigned form = plan_last_instruction(plan, block)->form;
    if (!block->next || form == FORM_CALL || !plan_may_continue(plan, block) ||
        plan->block_count >= FIRST_BLOCK_LIMIT ||
        plan->instruction_count >= FIRST_INSTRUCTION_LIMIT ||
        (form == FORM_JUMP && plan_holds(plan, block->next)))
        return false;
    const struct source_region *region = source_find(translation->context.source, block->next);
    return region && region->module == block->module &&
           !cache_is_translated(translation->cache, block->next, false);
}

bool translate_plan(const struct translation *translation, bool looked_up)
{
    struct code_cache *cache = translation->cache;
    const struct plan *plan = translation->plan;
    if (!cache_has_room(cache, plan))
        return false;
    site_id site = cache_site(cache, plan->address, looked_up);
    generate_superblock(cache, plan, site,
                        describe_plan(translation->describer, cache, plan, site));
    return true;
}

/* Such code takes the address of a struct rseq_cs that describes the instructions after it. */
static bool names_rseq(const struct code_source *source, const struct decoded *decoded,
                       uint64_t next)
{
    struct rseq_cs sequence;
    uint64_t operand = next + (uint64_t)decoded->displacement;
    return decoded->opcode == OPCODE_LEA && decoded->traits & RIP_RELATIVE &&
           operand % sizeof(sequence) == 0 &&
           source_peek(source, operand, &sequence, sizeof(sequence)) && !sequence.version &&
           sequence.start_ip - next + RSEQ_REACH < 2 * (uint64_t)RSEQ_REACH &&
           sequence.post_commit_offset - 1 < PAGE_BYTES;
}

static bool begins_rseq(const struct code_source *source, const struct plan *plan)
{
    for (const struct planned_block *block = plan->blocks; block < plan->blocks + plan->block_count;
         block++) {
        uint64_t next = block->address;
        for (size_t i = block->first; i < block->first + block->count; i++)
            if (names_rseq(source, &plan->instructions[i], next += plan->instructions[i].length))
                return true;
    }
    return false;
}

static enum translated translate_first(const struct translation *translation, uint64_t address,
                                       bool looked_up)
{
    const struct planned_block *block;
    plan_begin(translation->plan, address);
    while ((block = plan_add_block(translation->plan, &translation->context, address)) &&
           should_go_on(translation, block))
        address = block->next;
    if (!translation->plan->block_count)
        return TRANSLATED_NO_CODE;
    if (!translation->without_rseq && begins_rseq(translation->context.source, translation->plan))
        return TRANSLATED_RSEQ;
    return translate_plan(translation, looked_up) ? TRANSLATED : TRANSLATED_NO_ROOM;
}

enum translated translate_site(const struct translation *translation, uint64_t address,
                               bool looked_up, site_id *site)
{
    enum translated outcome = TRANSLATED;
    if (!cache_is_translated(translation->cache, address, looked_up))
        outcome = translate_first(translation, address, looked_up);
    *site = cache_find_site(translation->cache, address, looked_up);
    return outcome;
}

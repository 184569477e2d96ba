#include "capture/trace/translate/code/translate.h"

#include "capture/trace/translate/code/generate.h"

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
    struct described described = describe_plan(translation->describer, cache, plan, site);
    generate_superblock(cache, plan, site, described.first_route, described.first_choice);
    return true;
}

enum translated translate_site(const struct translation *translation, uint64_t address,
                               bool looked_up, site_id *site)
{
    if (!cache_is_translated(translation->cache, address, looked_up)) {
        plan_begin(translation->plan, address);
        const struct planned_block *block;
        for (uint64_t next = address;
             (block = plan_add_block(translation->plan, &translation->context, next)) &&
             should_go_on(translation, block);)
            next = block->next;
        if (!translation->plan->block_count)
            return TRANSLATED_NO_CODE;
        if (!translate_plan(translation, looked_up))
            return TRANSLATED_NO_ROOM;
    }
    *site = cache_find_site(translation->cache, address, looked_up);
    return TRANSLATED;
}

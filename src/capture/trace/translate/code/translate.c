#include "capture/trace/translate/code/translate.h"

#include "capture/trace/translate/code/generate.h"
#include "capture/trace/translate/code/recall.h"
#include <linux/rseq.h>

enum {
    RSEQ_REACH = 256
}; /* bytes between naming a sequence and its start */

/* A first translation guesses that no conditional branch is taken, so it should not go far. */
enum {
    FIRST_BLOCK_LIMIT = 12,
    FIRST_INSTRUCTION_LIMIT = 48
};

/* How many sites are translated unasked. It doubles while the process follows the earlier ones. */
enum {
    SHORTEST_STRIDE = 4,
    LONGEST_STRIDE = 512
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
    site_id site = describe_site(translation, plan->address, looked_up);
    generate_superblock(cache, plan, site, describe_plan(translation, site));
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

static void plan_afresh(const struct translation *translation, uint64_t address)
{
    const struct planned_block *block;
    plan_begin(translation->plan, address);
    while ((block = plan_add_block(translation->plan, &translation->context, address)) &&
           should_go_on(translation, block))
        address = block->next;
}

static enum translated translate_first(const struct translation *translation, uint64_t address,
                                       const struct recipe *recipe)
{
    plan_begin(translation->plan, address);
    if (!recipe->cold.first_route || !recall_plan(translation, &recipe->cold))
        plan_afresh(translation, address);
    if (!translation->plan->block_count)
        return TRANSLATED_NO_CODE;
    if (!translation->without_rseq && begins_rseq(translation->context.source, translation->plan))
        return TRANSLATED_RSEQ;
    return translate_plan(translation, recipe->looked_up) ? TRANSLATED : TRANSLATED_NO_ROOM;
}

/* Asking costs more than translating, and far more if either side must wait for a CPU. */
static void translate_ahead(struct translation *translation, uint32_t turn)
{
    const struct repertoire *repertoire = translation->repertoire;
    struct foresight *foresight = &translation->foresight;
    bool follows = turn - foresight->turn <= foresight->stride;
    foresight->stride =
        MAX(SHORTEST_STRIDE,
            MIN(follows ? foresight->stride * 2 : foresight->stride / 4, (uint32_t)LONGEST_STRIDE));
    for (size_t end = MIN(turn + foresight->stride, repertoire->order.count); turn < end; turn++) {
        const struct recipe recipe = repertoire->recipes.items[repertoire->order.items[turn]];
        uint64_t address;
        if (!recall_address(translation, &recipe, &address) ||
            plan_is_barrier(&translation->context, address) ||
            (!cache_is_translated(translation->cache, address, recipe.looked_up) &&
             translate_first(translation, address, &recipe) != TRANSLATED))
            break;
    }
    foresight->turn = turn;
}

/* A copy, or a blank. */
static struct recipe recipe_at(const struct translation *translation, uint64_t address,
                               bool looked_up)
{
    const struct source_region *region = source_find(translation->context.source, address);
    recipe_id id = region ? repertoire_recipe(translation->repertoire, region->placement,
                                              address - region->bias, looked_up)
                          : 0;
    return id ? translation->repertoire->recipes.items[id]
              : (struct recipe){.looked_up = looked_up};
}

enum translated translate_site(struct translation *translation, uint64_t address, bool looked_up,
                               site_id *site)
{
    enum translated outcome = TRANSLATED;
    if (!cache_is_translated(translation->cache, address, looked_up)) {
        const struct recipe recipe = recipe_at(translation, address, looked_up);
        outcome = translate_first(translation, address, &recipe);
        if (outcome == TRANSLATED && recipe.turn)
            translate_ahead(translation, recipe.turn);
    }
    *site = cache_find_site(translation->cache, address, looked_up);
    return outcome;
}

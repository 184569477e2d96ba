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

static bool plan_holds(const struct superblock_plan *plan, uint64_t address)
{
    for (size_t i = 0; i < plan->block_count; i++)
        if (address - plan->blocks[i].address < plan->blocks[i].size)
            return true;
    return false;
}

static bool should_go_on(const struct translation *translation, const struct planned_block *block)
{
    const struct superblock_plan *plan = translation->plan;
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
    const struct superblock_plan *plan = translation->plan;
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

static bool begins_rseq(const struct code_source *source, const struct superblock_plan *plan)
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
                                       const struct known_site *known)
{
    plan_begin(translation->plan, address);
    if (!known->cold.first_route || !recall_plan(translation, &known->cold))
        plan_afresh(translation, address);
    if (!translation->plan->block_count)
        return TRANSLATED_NO_CODE;
    if (!translation->without_rseq && begins_rseq(translation->context.source, translation->plan))
        return TRANSLATED_RSEQ;
    return translate_plan(translation, known->looked_up) ? TRANSLATED : TRANSLATED_NO_ROOM;
}

/* Asking costs more than translating, and far more if either side must wait for a CPU. */
static void translate_ahead(struct translation *translation, uint32_t turn)
{
    const struct program_history *history = translation->history;
    struct prefetch *prefetch = &translation->prefetch;
    bool follows = turn - prefetch->turn <= prefetch->stride;
    prefetch->stride =
        MAX(SHORTEST_STRIDE,
            MIN(follows ? prefetch->stride * 2 : prefetch->stride / 4, (uint32_t)LONGEST_STRIDE));
    for (size_t end = MIN(turn + prefetch->stride, history->order.count); turn < end; turn++) {
        const struct known_site known = history->sites.items[history->order.items[turn]];
        uint64_t address;
        if (!recall_address(translation, &known, &address) ||
            plan_is_barrier(&translation->context, address) ||
            (!cache_is_translated(translation->cache, address, known.looked_up) &&
             translate_first(translation, address, &known) != TRANSLATED))
            break;
    }
    prefetch->turn = turn;
}

/* A copy, or a blank. */
static struct known_site known_site_at(const struct translation *translation, uint64_t address,
                                       bool looked_up)
{
    const struct source_region *region = source_find(translation->context.source, address);
    known_site_id id = region ? program_history_site(translation->history, region->placement,
                                                     address - region->bias, looked_up)
                              : 0;
    return id ? translation->history->sites.items[id] : (struct known_site){.looked_up = looked_up};
}

enum translated translate_site(struct translation *translation, uint64_t address, bool looked_up,
                               site_id *site)
{
    enum translated outcome = TRANSLATED;
    if (!cache_is_translated(translation->cache, address, looked_up)) {
        const struct known_site known = known_site_at(translation, address, looked_up);
        outcome = translate_first(translation, address, &known);
        if (outcome == TRANSLATED && known.turn)
            translate_ahead(translation, known.turn);
    }
    *site = cache_find_site(translation->cache, address, looked_up);
    return outcome;
}

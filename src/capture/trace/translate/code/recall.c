#include "capture/trace/translate/code/recall.h"

bool recall_address(const struct translation *translation, const struct known_site *known,
                    uint64_t *address)
{
    struct code_source *source = translation->context.source;
    uint64_t bias = source->last.bias;
    if (source->last.placement != known->placement &&
        !placer_find_bias(&source->placer, known->placement, &bias))
        return false;
    *address = known->address + bias;
    const struct source_region *region = source_find(source, *address);
    return region && region->placement == known->placement;
}

/* Any address will do for an indirect branch, as the code checks it. A direct one goes its way. */
static bool steer(const struct superblock_plan *plan, struct planned_block *block, bool taken,
                  uint64_t next)
{
    unsigned form = plan_last_instruction(plan, block)->form;
    if (form_is_indirect(form)) {
        block->next = next;
    } else if (form == FORM_CONDITIONAL && taken) {
        block->next = plan_branch_target(plan, block);
        block->taken = true;
    }
    return block->next == next;
}

static uint64_t address_after(const struct translation *translation,
                              const struct planned_block *block, const struct trace_block *next)
{
    bool near = next->module == block->module && next->bias == block->bias - block->shift;
    return next->address + next->bias +
           (near ? block->shift
                 : placer_shift_of(&translation->context.source->placer, next->module, next->bias));
}

bool recall_plan(const struct translation *translation, const struct version *version)
{
    const struct trace_tables *tables = &translation->cache->recording->trace;
    const struct trace_route *whole =
        &tables->routes.items[version->first_route + version->route_count - 1];
    const struct trace_leg *legs = &tables->legs.items[whole->first_leg];
    struct superblock_plan *plan = translation->plan;
    uint64_t address = plan->address, end = 0;
    if (version->last_link &&
        !recall_address(translation, &translation->history->sites.items[version->last_link], &end))
        return false;
    for (uint32_t i = 0; i < whole->leg_count; i++) {
        struct planned_block *block = plan_add_block(plan, &translation->context, address);
        bool is_last = i + 1 == whole->leg_count;
        if (!block || block->module != tables->blocks.items[legs[i].block].module ||
            (!is_last && !plan_may_continue(plan, block)))
            return false;
        address = is_last
                      ? end
                      : address_after(translation, block, &tables->blocks.items[legs[i + 1].block]);
        block->always = version->always >> i & 1;
        if (!steer(plan, block, legs[i].taken, address))
            return false;
    }
    return true;
}

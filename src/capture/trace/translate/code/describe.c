#include "capture/trace/translate/code/describe.h"

enum {
    SHARED_BLOCK_LIMIT = 700000,
    /* A fork's routes are copied each time that it gets more. */
    COPIED_ROUTE_LIMIT = TRACE_FORK_ROUTE_LIMIT - PLAN_BLOCK_LIMIT - 1 - 80
};

void describer_deinit(struct describer *describer)
{
    map_deinit(&describer->blocks);
}

static void classify(struct trace_block *row, const struct decoded *last, const uint8_t *end)
{
    static const uint8_t kinds[] = {
        [FORM_JUMP] = INSTRUCTION_JUMP,          [FORM_CONDITIONAL] = INSTRUCTION_JUMP,
        [FORM_COUNTED] = INSTRUCTION_JUMP,       [FORM_CALL] = INSTRUCTION_CALL,
        [FORM_INDIRECT_JUMP] = INSTRUCTION_JUMP, [FORM_INDIRECT_CALL] = INSTRUCTION_CALL,
        [FORM_RETURN] = INSTRUCTION_RETURN,
    };
    struct instruction instruction;
    if (last->form < COUNT_OF(kinds)) {
        row->last_kind = kinds[last->form];
        row->last_conditional = form_is_conditional(last->form);
        row->last_indirect = last->form == FORM_INDIRECT_JUMP || last->form == FORM_INDIRECT_CALL;
    } else if (arch_of_isa(ISA_X86_64)->decode(end - last->length, last->length, 0, &instruction)) {
        row->last_kind = instruction.kind;
        row->last_indirect = instruction.indirect;
    }
}

static struct trace_place place_of(const struct translation *translation,
                                   const struct planned_block *block)
{
    return generated_names_place(&translation->names, block->module, block->address, block->bias,
                                 block->shift);
}

static bool is_same_block(const struct translation *translation, block_id id,
                          const struct planned_block *block)
{
    const struct recording *recording = translation->describer->recording;
    struct trace_place place = place_of(translation, block);
    const struct trace_block *row = &recording->trace.blocks.items[id];
    const struct blob *bytes = &recording->strings.items[row->code];
    return row->module == place.module && row->bias == place.bias &&
           row->address == place.address && bytes->size == block->size &&
           !memcmp(bytes->bytes, translation->plan->code + block->offset, block->size);
}

static block_id describe_block(const struct translation *translation,
                               const struct planned_block *block)
{
    struct describer *describer = translation->describer;
    const struct superblock_plan *plan = translation->plan;
    struct recording *recording = describer->recording;
    const uint8_t *code = plan->code + block->offset;
    if (describer->blocks.count > SHARED_BLOCK_LIMIT)
        map_clear(&describer->blocks); /* most belong to processes that have ended */
    struct map_entry *known =
        map_at(&describer->blocks, (block->address - block->shift) << 16 ^ block->size);
    if (known->value && is_same_block(translation, (block_id)known->value, block))
        return (block_id)known->value;
    uint8_t lengths[PLAN_INSTRUCTION_LIMIT];
    for (size_t i = 0; i < block->count; i++)
        lengths[i] = plan->instructions[block->first + i].length;
    struct trace_place place = place_of(translation, block);
    struct trace_block row = {
        .module = place.module,
        .code = recording_intern_bytes(recording, code, block->size),
        .lengths = recording_intern_bytes(recording, lengths, block->count),
        .isa = ISA_X86_64,
        .address = place.address,
        .bias = place.bias,
    };
    classify(&row, plan_last_instruction(plan, block), code + block->size);
    known->value = recording->trace.blocks.count;
    vector_push(&recording->trace.blocks, row);
    return (block_id)known->value;
}

static fork_id add_fork(struct recording *recording)
{
    vector_push(&recording->trace.forks, (struct trace_fork){0});
    return (fork_id)recording->trace.forks.count - 1;
}

site_id describe_site(const struct translation *translation, uint64_t address, bool looked_up)
{
    struct code_cache *cache = translation->cache;
    const struct source_region *region = source_find(translation->context.source, address);
    site_id id = cache_find_site(cache, address, looked_up);
    struct site *old = &cache->sites.items[id];
    if (id && (!region || (old->module == region->module && old->placement == region->placement)))
        return id;
    /* It was linked to before its code was found. Otherwise other code has come in its place. */
    if (id && !old->known && !cache->recording->trace.forks.items[old->fork].route_count) {
        old->module = region->module;
        old->placement = region->placement;
        return id;
    }
    struct site site = {.looked_up = looked_up};
    if (region) {
        site.module = region->module;
        site.placement = region->placement;
        site.known = known_sites_at(translation->known, region->placement, address - region->bias,
                                    looked_up);
    }
    fork_id *fork = site.known ? &translation->known->sites.items[site.known].fork : &site.fork;
    if (!*fork)
        *fork = add_fork(cache->recording);
    site.current_fork = site.fork = *fork;
    return cache_add_site(cache, address, site);
}

/* A plan's routes, but for where their legs begin. */
struct ways_out {
    struct trace_route routes[PLAN_BLOCK_LIMIT + 1];
    uint32_t count;
};

static void find_ways_out(const struct translation *translation, struct ways_out *ways)
{
    const struct superblock_plan *plan = translation->plan;
    ways->count = 0;
    for (uint32_t i = 0; i < plan->block_count; i++) {
        const struct planned_block *block = &plan->blocks[i];
        if (!plan_has_side_exit(plan, block))
            continue;
        bool linked = form_is_conditional(plan_last_instruction(plan, block)->form);
        site_id site =
            linked ? describe_site(translation, plan_side_target(plan, block), false) : 0;
        ways->routes[ways->count++] =
            (struct trace_route){0, i + 1, translation->cache->sites.items[site].fork, linked};
    }
    site_id last_link =
        plan_ends_in_link(plan)
            ? describe_site(translation, plan->blocks[plan->block_count - 1].next, false)
            : 0;
    ways->routes[ways->count++] =
        (struct trace_route){0, plan->block_count, translation->cache->sites.items[last_link].fork};
}

static bool describes(const struct translation *translation, const struct version *version,
                      const struct ways_out *ways)
{
    const struct recording *recording = translation->describer->recording;
    const struct superblock_plan *plan = translation->plan;
    const struct trace_route *routes = &recording->trace.routes.items[version->first_route];
    if (version->route_count != ways->count)
        return false;
    for (size_t i = 0; i < ways->count; i++)
        if (routes[i].leg_count != ways->routes[i].leg_count ||
            routes[i].next != ways->routes[i].next)
            return false;
    const struct trace_leg *legs = &recording->trace.legs.items[routes->first_leg];
    for (size_t i = 0; i < plan->block_count; i++) {
        const struct planned_block *block = &plan->blocks[i];
        if (legs[i].taken != block->taken || !is_same_block(translation, legs[i].block, block))
            return false;
    }
    return true;
}

bool describe_has_room(const struct translation *translation, const struct site *site)
{
    return translation->cache->recording->trace.forks.items[site->current_fork].route_count <=
           COPIED_ROUTE_LIMIT;
}

static struct version add_version(const struct translation *translation, const struct site *site,
                                  const struct ways_out *ways)
{
    struct describer *describer = translation->describer;
    const struct superblock_plan *plan = translation->plan;
    struct trace_tables *tables = &describer->recording->trace;
    struct version version = {
        .fork = describe_has_room(translation, site) ? site->current_fork
                                                     : add_fork(describer->recording),
        .route_count = ways->count,
    };
    uint32_t first_leg = (uint32_t)tables->legs.count;
    for (size_t i = 0; i < plan->block_count; i++) {
        const struct planned_block *block = &plan->blocks[i];
        vector_push(&tables->legs,
                    (struct trace_leg){describe_block(translation, block), block->taken});
    }
    struct trace_fork old = tables->forks.items[version.fork];
    route_id first = (route_id)tables->routes.count;
    for (uint32_t i = 0; i < old.route_count; i++)
        vector_push(&tables->routes, tables->routes.items[old.first_route + i]);
    for (size_t i = 0; i < ways->count; i++)
        vector_push(&tables->routes, ways->routes[i])->first_leg = first_leg;
    trace_sink_fill_fork(describer->sink, version.fork, first, old.route_count + ways->count);
    version.first_route = first + old.route_count;
    return version;
}

route_id describe_plan(const struct translation *translation, site_id id)
{
    const struct superblock_plan *plan = translation->plan;
    if (plan->blocks[0].module == translation->names.module)
        generated_names_refresh(&translation->names, false);
    struct ways_out ways;
    find_ways_out(translation, &ways);
    struct site *site = &translation->cache->sites.items[id];
    struct known_site *known = &translation->known->sites.items[site->known];
    struct version version = plan->hot ? known->hot : known->cold;
    if (!describes(translation, &version, &ways)) {
        version = add_version(translation, site, &ways);
        if (site->known)
            *(plan->hot ? &known->hot : &known->cold) = version;
    }
    site->current_fork = version.fork;
    return version.first_route;
}

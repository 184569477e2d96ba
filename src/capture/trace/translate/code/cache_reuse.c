#include "capture/trace/translate/code/cache_reuse.h"

/* Code that lies lower has its addresses written in short forms, which have no relocations. */
#define LOWEST_MOVABLE (UINT64_C(1) << 32)

static struct module_set modules_in_state(const struct code_cache *cache, enum cached_state state,
                                          struct module_set set)
{
    for (unsigned i = 1; i < cache->modules.all.count; i++)
        if (cache->modules.all.items[i].state == state)
            module_set_add(&set, i);
    return set;
}

static bool relocate(const struct code_cache *cache, const struct cached_module *module,
                     uint64_t start)
{
    bool moves = start != module->start;
    if (moves && module->start < LOWEST_MOVABLE)
        return false;
    if (!moves && module->cache_address == cache->address)
        return true;
    vector_for_each(relocation, &module->relocations) {
        uint64_t value = start + relocation->addend;
        if (relocation->kind == RELOCATION_NEAR) {
            value -= cache->address;
            if (!fits_int32(value))
                return false;
            memcpy(cache->base + relocation->offset, &value, sizeof(uint32_t));
        } else if (moves) {
            value = relocation->kind == RELOCATION_NEGATED ? -value : value;
            memcpy(cache->base + relocation->offset, &value, sizeof(value));
        }
    }
    return true;
}

static void make_present(struct code_cache *cache, unsigned index, uint64_t start)
{
    struct cached_module *module = &cache->modules.all.items[index];
    module->state = CACHED_PRESENT;
    module->start = start;
    module->cache_address = cache->address;
    memcpy(cache->base + MODULE_STARTS + index * sizeof(start), &start, sizeof(start));
    cached_modules_seek(&cache->modules, start);
    vector_for_each(id, &module->sites)
        if (cache->sites.items[*id].superblock)
            cache_chain(cache, *id);
}

static void resume_crossings(struct code_cache *cache, unsigned index)
{
    struct module_set present = modules_in_state(cache, CACHED_PRESENT, (struct module_set){0});
    vector_for_each(crossing, &cache->crossings) {
        if (!module_set_has(&crossing->modules, index) ||
            !module_set_includes(&present, &crossing->modules))
            continue;
        site_id site = cache->superblocks.items[crossing->superblock].site;
        uint32_t current = cache->sites.items[site].superblock;
        if (current < crossing->superblock || !cache->superblocks.items[current].hot)
            cache_select(cache, site, crossing->superblock);
    }
}

/* Such a site has been linked to by its actual address, by which it would no longer be found. */
static bool has_site_of_no_module(struct code_cache *cache, const struct source_region *region)
{
    vector_for_each(id, &cache->modules.all.items[0].sites) {
        const struct site *site = &cache->sites.items[*id];
        if (site->address >= region->start && site->address < region->end &&
            cache_find_site(cache, site->address, site->looked_up) == *id)
            return true;
    }
    return false;
}

void cache_enter_region(struct code_cache *cache, struct code_source *source, uint32_t tid,
                        const struct source_region *region)
{
    struct cached_module found = {.size = region->end - region->start,
                                  .linked_start = region->start - region->bias,
                                  .placement = region->placement};
    if (cached_modules_change(&cache->modules, region->start, region->end) || region->changeable ||
        !region->placement || (region->start | region->end) % PAGE_BYTES ||
        found.size > UINT32_MAX || has_site_of_no_module(cache, region))
        return;
    unsigned count = (unsigned)cache->modules.all.count;
    for (unsigned i = 1; i < count; i++) {
        struct cached_module *module = &cache->modules.all.items[i];
        if (module->state != CACHED_ABSENT || module->placement != found.placement ||
            module->linked_start != found.linked_start || module->size != found.size)
            continue;
        if (relocate(cache, module, region->start) &&
            source_adopt_pages(source, tid, region->start, &module->pages)) {
            make_present(cache, i, region->start);
            resume_crossings(cache, i);
            return;
        }
        cached_module_drop(module);
    }
    if (count < CACHED_MODULE_LIMIT) {
        vector_push(&cache->modules.all, found);
        make_present(cache, count, region->start);
    }
}

static void suspend_crossings(struct code_cache *cache)
{
    struct module_set present = modules_in_state(cache, CACHED_PRESENT, (struct module_set){0});
    struct module_set lasting = modules_in_state(cache, CACHED_ABSENT, present);
    size_t kept = 0;
    vector_for_each(crossing, &cache->crossings) {
        site_id id = cache->superblocks.items[crossing->superblock].site;
        const struct site *site = &cache->sites.items[id];
        bool is_current = site->superblock == crossing->superblock;
        bool was_replaced = !is_current && module_set_includes(&present, &crossing->modules);
        if (is_current)
            cache_select(cache, id, site->plain_superblock);
        if (!was_replaced && module_set_includes(&lasting, &crossing->modules))
            cache->crossings.items[kept++] = *crossing;
    }
    cache->crossings.count = kept;
}

static void retire_module(struct code_cache *cache, struct cached_module *module)
{
    vector_for_each(id, &module->sites)
        cache_cut_chain(cache, *id);
    if (module->state == CACHED_CHANGED)
        cached_module_drop(module);
    else
        module->state = CACHED_ABSENT;
}

bool cache_is_worth_keeping(const struct code_cache *cache)
{
    size_t lasting_sites = 0;
    vector_for_each(module, &cache->modules.all)
        if (module->state == CACHED_PRESENT || module->state == CACHED_ABSENT)
            lasting_sites += module->site_count;
    return lasting_sites >= cache->sites.count / 2 &&
           cache->modules.all.count < CACHED_MODULE_LIMIT;
}

/* Each module that is present must have its pages. */
static void retire_code(struct code_cache *cache)
{
    suspend_crossings(cache);
    struct cached_module *modules = cache->modules.all.items;
    vector_for_each(id, &modules[0].sites)
        cache_remove_site(cache, *id);
    modules[0].sites.count = 0;
    for (size_t i = 1; i < cache->modules.all.count; i++)
        if (cached_module_is_mapped(&modules[i]))
            retire_module(cache, &modules[i]);
    cached_modules_seek(&cache->modules, 0);
}

void cache_retire(struct code_cache *cache, struct code_source *source)
{
    vector_for_each(module, &cache->modules.all)
        if (module->state == CACHED_PRESENT)
            source_take_pages(source, module->start, module->start + module->size, &module->pages);
    retire_code(cache);
}

void cache_copy_retired(struct code_cache *cache, const struct code_cache *original,
                        const struct code_source *original_source)
{
    cache_copy(cache, original);
    vector_for_each(module, &cache->modules.all)
        if (module->state == CACHED_PRESENT)
            source_copy_pages(original_source, module->start, module->start + module->size,
                              &module->pages);
    retire_code(cache);
}

#define VECTOR_BYTES(vector) ((vector)->count * sizeof(*(vector)->items))

size_t cache_footprint(const struct code_cache *cache)
{
    const struct cache_area *areas[] = {&cache->stub_area, &cache->hot_area, &cache->cold_area};
    size_t size = cache_memory_size(0) + VECTOR_BYTES(&cache->sites) +
                  VECTOR_BYTES(&cache->superblocks) + VECTOR_BYTES(&cache->marks) +
                  VECTOR_BYTES(&cache->stubs) + VECTOR_BYTES(&cache->nodes) +
                  cache->site_of_address.capacity * sizeof(struct map_entry);
    for (size_t i = 0; i < COUNT_OF(areas); i++)
        size += MAX(areas[i]->next, areas[i]->huge_end) - areas[i]->start;
    vector_for_each(module, &cache->modules.all)
        size += VECTOR_BYTES(&module->relocations) + module->pages.count * PAGE_BYTES;
    return size;
}

#include "capture/trace/translate/code/cache.h"

#include "base/memory.h"
#include <sys/mman.h>

enum {
    CHAIN_COUNT = 1 << 16,
    TABLE_SIZE = CHAIN_COUNT * sizeof(uint64_t),
    AREAS_START =
        RETURN_TABLE + RETURN_TABLE_SIZE + 2 * TABLE_SIZE, /* the table is aligned to its size */
    POPULATE_WRITE = 23, /* for madvise; these are newer than some systems' headers */
    COLLAPSE = 25,
    HOT_BYTES_FOR_HUGE_PAGES = 48 << 10,
    COLD_BYTES_FOR_HUGE_PAGES = 1 << 20,

    /* No superblock takes more than this. */
    BYTES_FOR_ENTRY = 400,
    BYTES_FOR_STAMPS = 1200,
    BYTES_PER_BLOCK = 160,
    BYTES_PER_INSTRUCTION = 72,
    BYTES_PER_COMPARISON = 150,
    BYTES_PER_COMPARED_BYTE = 5,
    STUBS_BESIDES_EXITS = 5,
    STUBS_FOR_STAMPS = 3,
};

_Static_assert(BYTES_FOR_ENTRY + BYTES_FOR_STAMPS +
                       PLAN_BLOCK_LIMIT * (BYTES_PER_BLOCK + BYTES_PER_COMPARISON) +
                       PLAN_INSTRUCTION_LIMIT * BYTES_PER_INSTRUCTION +
                       PLAN_CODE_LIMIT * BYTES_PER_COMPARED_BYTE <=
                   UINT16_MAX,
               "a mark's offset has 16 bits");

size_t cache_memory_size(size_t code_size)
{
    return roundup(AREAS_START + code_size, PAGE_BYTES);
}

static struct cache_area area_of(size_t start, size_t size)
{
    return (struct cache_area){.start = (uint32_t)start, .end = (uint32_t)(start + size)};
}

static uint32_t place_table(uint64_t address)
{
    return (uint32_t)(roundup(address + RETURN_TABLE + RETURN_TABLE_SIZE, TABLE_SIZE) - address);
}

void cache_init(struct code_cache *cache, struct recording *recording, uint8_t *base,
                uint64_t address, size_t code_size)
{
    size_t eighth = code_size / 8 & ~(size_t)63;
    *cache = (struct code_cache){
        .base = base,
        .address = address,
        .table = place_table(address),
        .hot_area = area_of(AREAS_START, 2 * eighth),
        .cold_area = area_of(AREAS_START + 2 * eighth, 4 * eighth),
        .stub_area = area_of(AREAS_START + 6 * eighth, 2 * eighth),
        .recording = recording,
    };
    cached_modules_init(&cache->modules);
    madvise(base + cache->table, TABLE_SIZE,
            POPULATE_WRITE); /* quicker than a fault for each page */
    memcpy(base, runtime_start, runtime_offset(runtime_end));
    cache_empty(cache);
}

void cache_deinit(struct code_cache *cache)
{
    vector_deinit(&cache->hot_area.superblocks);
    vector_deinit(&cache->cold_area.superblocks);
    vector_deinit(&cache->sites);
    vector_deinit(&cache->superblocks);
    vector_deinit(&cache->marks);
    vector_deinit(&cache->stubs);
    vector_deinit(&cache->nodes);
    cached_modules_deinit(&cache->modules);
    vector_deinit(&cache->crossings);
    map_deinit(&cache->site_of_address);
    map_deinit(&cache->superblocks_of_page);
    free(cache->chains);
}

static uint64_t *table_of(const struct code_cache *cache)
{
    return (uint64_t *)(cache->base + cache->table);
}

static void fill_table(const struct code_cache *cache)
{
    uint64_t *table = table_of(cache), miss = cache->address + runtime_offset(runtime_miss);
    for (size_t i = 0; i < CHAIN_COUNT; i++)
        table[i] = miss;
}

void cache_move(struct code_cache *cache, uint64_t address)
{
    if (address == cache->address)
        return;
    cache->address = address;
    cache->table = place_table(address);
    fill_table(cache);
}

void cache_empty(struct code_cache *cache)
{
    struct cache_area *areas[] = {&cache->stub_area, &cache->hot_area, &cache->cold_area};
    for (size_t i = 0; i < COUNT_OF(areas); i++) {
        areas[i]->next = areas[i]->start;
        areas[i]->superblocks.count = 0;
    }
    vector_resize(&cache->sites, 1);
    vector_resize(&cache->superblocks, 1);
    vector_resize(&cache->nodes, 1);
    cache->marks.count = cache->stubs.count = cache->crossings.count = 0;
    cached_modules_clear(&cache->modules);
    map_clear(&cache->site_of_address);
    map_clear(&cache->superblocks_of_page);
    free(cache->chains);
    cache->chains = memory_allocate(CHAIN_COUNT, sizeof(*cache->chains));
    /* Site 0 ends every chain. */
    cache->sites.items[0].entry = runtime_offset(runtime_miss);
    fill_table(cache);
    cache->generation++;
}

bool cache_has_room(const struct code_cache *cache, const struct superblock_plan *plan)
{
    const struct cache_area *area = plan->hot ? &cache->hot_area : &cache->cold_area;
    unsigned code = BYTES_FOR_ENTRY + plan->block_count * BYTES_PER_BLOCK +
                    plan->instruction_count * BYTES_PER_INSTRUCTION;
    unsigned stubs = (plan->block_count + STUBS_BESIDES_EXITS) * STUB_SIZE;
    if (plan->is_timed) {
        code += BYTES_FOR_STAMPS;
        stubs += STUBS_FOR_STAMPS * STUB_SIZE;
    }
    for (size_t i = 0; i < plan->block_count; i++) {
        if (plan->blocks[i].changeable) {
            code += BYTES_PER_COMPARISON + plan->blocks[i].size * BYTES_PER_COMPARED_BYTE;
            stubs += STUB_SIZE;
        }
    }
    return code <= area->end - area->next && stubs <= cache->stub_area.end - cache->stub_area.next;
}

static uint64_t site_key(uint64_t address, bool looked_up)
{
    return address << 1 | looked_up;
}

site_id cache_find_site(struct code_cache *cache, uint64_t address, bool looked_up)
{
    uint64_t portable = portable_address(&cache->modules, address);
    site_id id = (site_id)map_value(&cache->site_of_address, site_key(portable, looked_up));
    /* A wild branch can go to any number at all. */
    return cache->sites.items[id].address == portable && !portable_module(address) ? id : 0;
}

static void withdraw_linkers(struct code_cache *cache, const struct site *site)
{
    for (uint32_t node = site->looked_up ? 0 : site->first_link; node;
         node = cache->nodes.items[node].next)
        cache_withdraw(cache, cache_superblock_at(cache, cache->nodes.items[node].value));
}

site_id cache_add_site(struct code_cache *cache, uint64_t address, struct site site)
{
    site.address = portable_address(&cache->modules, address);
    struct map_entry *entry =
        map_at(&cache->site_of_address, site_key(site.address, site.looked_up));
    if (entry->value)
        withdraw_linkers(cache, &cache->sites.items[entry->value]);
    site_id id = (site_id)(entry->value = cache->sites.count);
    if (!site.looked_up)
        site.entry = site.stub = cache_add_stub(cache, (struct exit_stub){id, STUB_LINK}, address);
    vector_push(&cache->sites, site);
    unsigned index = portable_module(site.address);
    struct cached_module *module = &cache->modules.all.items[index];
    module->site_count++;
    if (site.looked_up || !index)
        vector_push(&module->sites, id);
    return id;
}

uint32_t cache_add_stub(struct code_cache *cache, struct exit_stub stub, uint64_t pc)
{
    uint32_t offset = cache->stub_area.next;
    struct emitter out = {cache->base + offset, cache->base, cache->address};
    emit_load_number(&out, R10, offset);
    emit_jump(&out, ALWAYS, runtime_offset(stub.kind == STUB_STALE ? runtime_stale : runtime_stub));
    out.next = cache->base + offset + STUB_PC;
    emit_u64(&out, portable_address(&cache->modules, pc));
    cache->stub_area.next += STUB_SIZE;
    vector_push(&cache->stubs, stub);
    return offset;
}

struct exit_stub *cache_stub_at(const struct code_cache *cache, uint64_t offset)
{
    if (offset < cache->stub_area.start || offset >= cache->stub_area.next)
        return NULL;
    return &cache->stubs.items[(offset - cache->stub_area.start) / STUB_SIZE];
}

static uint32_t prepend(struct code_cache *cache, uint32_t list, uint32_t value)
{
    vector_push(&cache->nodes, (struct chain_node){value, list});
    return (uint32_t)cache->nodes.count - 1;
}

void cache_emit_link(struct code_cache *cache, struct emitter *out, unsigned condition,
                     uint64_t address)
{
    struct site *site = &cache->sites.items[cache_find_site(cache, address, false)];
    site->first_link =
        prepend(cache, site->first_link, emit_changeable_jump(out, condition, site->entry));
}

/* One store inside one cache line, which a thread that runs the jump sees whole. */
static void redirect(const struct code_cache *cache, uint32_t jump, uint32_t target)
{
    uint32_t distance = target - (jump + 4);
    __asm__ volatile("movl %1, (%0)" : : "r"(cache->base + jump), "r"(distance) : "memory");
}

static void redirect_links(const struct code_cache *cache, struct site *site, uint32_t target)
{
    site->entry = target;
    for (uint32_t node = site->first_link; node; node = cache->nodes.items[node].next)
        redirect(cache, cache->nodes.items[node].value, target);
}

static void set_chain(struct code_cache *cache, uint16_t chain, site_id first)
{
    cache->chains[chain] = first;
    __atomic_store_n(&table_of(cache)[chain], cache->address + cache->sites.items[first].entry,
                     __ATOMIC_RELEASE);
}

static uint16_t chain_of(const struct code_cache *cache, site_id id)
{
    return (uint16_t)actual_address(&cache->modules, cache->sites.items[id].address);
}

void cache_chain(struct code_cache *cache, site_id id)
{
    struct site *site = &cache->sites.items[id];
    uint16_t chain = chain_of(cache, id);
    site->next_in_chain = cache->chains[chain];
    redirect(cache, site->chain_jump, cache->sites.items[site->next_in_chain].entry);
    set_chain(cache, chain, id);
}

void cache_cut_chain(struct code_cache *cache, site_id id)
{
    set_chain(cache, chain_of(cache, id), 0);
}

void cache_remove_site(struct code_cache *cache, site_id id)
{
    struct site *site = &cache->sites.items[id];
    cache_cut_chain(cache, id);
    map_remove(&cache->site_of_address, site_key(site->address, site->looked_up));
    site->superblock = site->plain_superblock = 0;
}

static void unchain(struct code_cache *cache, site_id id)
{
    struct site *sites = cache->sites.items;
    uint16_t chain = chain_of(cache, id);
    site_id after = sites[id].next_in_chain, before = cache->chains[chain];
    if (before == id) {
        set_chain(cache, chain, after);
        return;
    }
    while (sites[before].next_in_chain != id)
        before = sites[before].next_in_chain;
    sites[before].next_in_chain = after;
    redirect(cache, sites[before].chain_jump, sites[after].entry);
}

static uint64_t page_key(struct code_cache *cache, uint64_t page)
{
    return portable_address(&cache->modules, page << PAGE_SHIFT_BITS);
}

static void index_pages(struct code_cache *cache, const struct superblock_plan *plan,
                        uint32_t superblock)
{
    uint64_t previous = UINT64_MAX;
    for (size_t i = 0; i < plan->block_count; i++) {
        const struct planned_block *block = &plan->blocks[i];
        for (uint64_t page = block->address >> PAGE_SHIFT_BITS;
             page <= (block->address + block->size - 1) >> PAGE_SHIFT_BITS; page++) {
            if (page == previous)
                continue;
            previous = page;
            struct map_entry *list = map_at(&cache->superblocks_of_page, page_key(cache, page));
            list->value = prepend(cache, (uint32_t)list->value, superblock);
        }
    }
}

/* A large program misses the instruction TLB all the time. Shared memory gets no huge pages on most
 * systems unless it asks in this way, and it does without if that fails. */
static void use_huge_pages(const struct code_cache *cache, struct cache_area *area, uint32_t least)
{
    if (area->next <= area->huge_end || area->next - area->start < least)
        return;
    uint32_t start = MAX(area->huge_end, area->start & -HUGE_PAGE_BYTES);
    area->huge_end = roundup(area->next, HUGE_PAGE_BYTES);
    if (area->huge_end <= cache->stub_area.end)
        madvise(cache->base + start, area->huge_end - start, COLLAPSE);
}

static void copy_area(const struct code_cache *cache, struct cache_area *area,
                      const uint8_t *original_base, const struct cache_area *original)
{
    area->next = original->next;
    vector_append(&area->superblocks, &original->superblocks);
    madvise(cache->base + (area->start & -PAGE_BYTES), area->next - (area->start & -PAGE_BYTES),
            POPULATE_WRITE);
    memcpy(cache->base + area->start, original_base + area->start, area->next - area->start);
}

void cache_copy(struct code_cache *cache, const struct code_cache *original)
{
    cache_empty(cache);
    cache->sites.count = cache->superblocks.count = cache->nodes.count = 0;
    vector_append(&cache->sites, &original->sites);
    vector_append(&cache->superblocks, &original->superblocks);
    vector_append(&cache->marks, &original->marks);
    vector_append(&cache->stubs, &original->stubs);
    vector_append(&cache->nodes, &original->nodes);
    vector_append(&cache->crossings, &original->crossings);
    cached_modules_copy(&cache->modules, &original->modules);
    map_copy(&cache->site_of_address, &original->site_of_address);
    map_copy(&cache->superblocks_of_page, &original->superblocks_of_page);
    memcpy(cache->chains, original->chains, CHAIN_COUNT * sizeof(*cache->chains));
    copy_area(cache, &cache->stub_area, original->base, &original->stub_area);
    copy_area(cache, &cache->hot_area, original->base, &original->hot_area);
    copy_area(cache, &cache->cold_area, original->base, &original->cold_area);
    use_huge_pages(cache, &cache->hot_area, HOT_BYTES_FOR_HUGE_PAGES);
    use_huge_pages(cache, &cache->cold_area, COLD_BYTES_FOR_HUGE_PAGES);
}

static unsigned module_at(struct code_cache *cache, uint64_t address)
{
    return portable_module(portable_address(&cache->modules, address));
}

/* Whether it needs more than its site's module. Two modules can move apart only if an indirect
 * branch leads from one to the other. */
static bool find_crossing(struct code_cache *cache, const struct superblock_plan *plan,
                          struct module_set *modules)
{
    unsigned home = module_at(cache, plan->address), current = home;
    bool crosses = false;
    for (size_t i = 0; home && i < plan->block_count; i++) {
        const struct planned_block *block = &plan->blocks[i];
        unsigned form = plan_last_instruction(plan, block)->form;
        bool has_target = form_is_conditional(form) || form == FORM_JUMP || form == FORM_CALL;
        if (module_at(cache, block->address + block->size) != current ||
            (has_target && module_at(cache, plan_branch_target(plan, block)) != current))
            current = 0;
        else if (form_is_indirect(form) && block->next)
            current = module_at(cache, block->next);
        module_set_add(modules, current);
        crosses |= current != home;
    }
    module_set_add(modules, home);
    return crosses;
}

void cache_publish(struct code_cache *cache, const struct superblock *superblock,
                   const struct superblock_plan *plan)
{
    uint32_t id = (uint32_t)cache->superblocks.count;
    struct cache_area *area = superblock->hot ? &cache->hot_area : &cache->cold_area;
    struct crossing crossing = {id};
    vector_push(&cache->superblocks, *superblock);
    vector_push(&area->superblocks, id);
    area->next = superblock->end;
    use_huge_pages(cache, area,
                   superblock->hot ? HOT_BYTES_FOR_HUGE_PAGES : COLD_BYTES_FOR_HUGE_PAGES);
    index_pages(cache, plan, id);
    if (find_crossing(cache, plan, &crossing.modules))
        vector_push(&cache->crossings, crossing);
    else
        cache->sites.items[superblock->site].plain_superblock = id;
    cache_select(cache, superblock->site, id);
}

void cache_select(struct code_cache *cache, site_id id, uint32_t superblock)
{
    struct site *site = &cache->sites.items[id];
    const struct superblock *chosen = &cache->superblocks.items[superblock];
    if (!site->looked_up) {
        redirect_links(cache, site, superblock ? chosen->entry : site->stub);
    } else {
        if (site->superblock)
            unchain(cache, id);
        if (superblock) { /* otherwise a thread may still be sent to the old one */
            site->entry = chosen->entry;
            site->chain_jump = chosen->chain_jump;
            cache_chain(cache, id);
        }
    }
    site->superblock = superblock;
}

void cache_withdraw(struct code_cache *cache, const struct superblock *superblock)
{
    const struct site *site = &cache->sites.items[superblock->site];
    if (&cache->superblocks.items[site->superblock] == superblock)
        cache_select(cache, superblock->site, 0);
}

struct withdrawal {
    uint64_t start, end;
    bool is_gone;
};

static void withdraw_list(struct code_cache *cache, struct map_entry *list,
                          const struct withdrawal *range)
{
    for (uint32_t node = (uint32_t)list->value; node; node = cache->nodes.items[node].next) {
        const struct superblock *superblock =
            &cache->superblocks.items[cache->nodes.items[node].value];
        const struct site *site = &cache->sites.items[superblock->site];
        cache_withdraw(cache, superblock);
        uint64_t address = actual_address(&cache->modules, site->address);
        if (range->is_gone && address >= range->start && address < range->end &&
            cache_find_site(cache, address, site->looked_up) == superblock->site) {
            withdraw_linkers(cache, site);
            map_remove(&cache->site_of_address, site_key(site->address, site->looked_up));
        }
    }
    list->value = 0;
}

void cache_withdraw_range(struct code_cache *cache, uint64_t start, uint64_t end, bool is_gone)
{
    const struct withdrawal range = {start, end, is_gone};
    uint64_t first = start >> PAGE_SHIFT_BITS, last = (end - 1) >> PAGE_SHIFT_BITS;
    cached_modules_change(&cache->modules, start, end);
    if (last - first > cache->superblocks_of_page.count) {
        map_for_each(list, &cache->superblocks_of_page) {
            uint64_t page = actual_address(&cache->modules, list->key) >> PAGE_SHIFT_BITS;
            if (page >= first && page <= last && page_key(cache, page) == list->key)
                withdraw_list(cache, list, &range);
        }
        return;
    }
    for (uint64_t page = first; page <= last; page++) {
        struct map_entry *list = map_find(&cache->superblocks_of_page, page_key(cache, page));
        if (list)
            withdraw_list(cache, list, &range);
    }
}

const struct superblock *cache_superblock_at(const struct code_cache *cache, uint64_t offset)
{
    const u32_vector *ids = offset < cache->cold_area.start ? &cache->hot_area.superblocks
                                                            : &cache->cold_area.superblocks;
    for (size_t low = 0, high = ids->count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct superblock *superblock = &cache->superblocks.items[ids->items[middle]];
        if (offset < superblock->start)
            high = middle;
        else if (offset >= superblock->end)
            low = middle + 1;
        else
            return superblock;
    }
    return NULL;
}

#include "capture/trace/translate/code/stamp_sites.h"

void stamp_sites_deinit(struct stamp_sites *sites)
{
    map_deinit(&sites->entries);
    map_deinit(&sites->returns);
}

void stamp_sites_add(struct stamp_sites *sites, timed_symbol_vector *symbols,
                     const struct source_region *region)
{
    vector_for_each(symbol, symbols) {
        uint64_t address = symbol->address + region->bias;
        if (address >= region->start && address < region->end)
            map_at(&sites->entries, address)->pointer = symbol;
    }
}

void stamp_sites_forget(struct stamp_sites *sites, uint64_t start, uint64_t end)
{
    AUTO(vector_deinit) u64_vector gone = {0};
    map_for_each(entry, &sites->entries)
        if (entry->key >= start && entry->key < end)
            vector_push(&gone, entry->key);
    vector_for_each(address, &gone)
        map_remove(&sites->entries, *address);
}

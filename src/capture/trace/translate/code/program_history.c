#include "capture/trace/translate/code/program_history.h"

#include "base/memory.h"

enum {
    ADDRESS_BITS = 39,
    PLACEMENT_BITS = 24
};

struct program_history *program_history_create(void)
{
    struct program_history *history = MEMORY_NEW(struct program_history);
    vector_resize(&history->sites, 1);
    return history;
}

void program_history_destroy(struct program_history *history)
{
    vector_deinit(&history->sites);
    map_deinit(&history->by_place);
    vector_deinit(&history->order);
    free(history);
}

known_site_id program_history_site(struct program_history *history, placement_id placement,
                                   uint64_t address, bool looked_up)
{
    if (!placement || placement >> PLACEMENT_BITS || address >> ADDRESS_BITS)
        return 0;
    struct map_entry *entry = map_at(
        &history->by_place, ((uint64_t)placement << ADDRESS_BITS | address) << 1 | looked_up);
    if (!entry->value) {
        entry->value = history->sites.count;
        vector_push(&history->sites,
                    (struct known_site){address, placement, .looked_up = looked_up});
    }
    return (known_site_id)entry->value;
}

void program_history_keep(struct program_history *history, known_site_id id,
                          const struct version *version, bool hot)
{
    struct known_site *known = &history->sites.items[id];
    *(hot ? &known->hot : &known->cold) = *version;
    if (!known->turn) {
        vector_push(&history->order, id);
        known->turn = (uint32_t)history->order.count;
    }
}

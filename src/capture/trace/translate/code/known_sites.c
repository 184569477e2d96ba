#include "capture/trace/translate/code/known_sites.h"

enum {
    ADDRESS_BITS = 39,
    PLACEMENT_BITS = 24
};

void known_sites_init(struct known_sites *known)
{
    *known = (struct known_sites){0};
    vector_resize(&known->sites, 1);
    vector_resize(&known->hot_paths, 1);
    vector_resize(&known->programs, 1);
}

void known_sites_deinit(struct known_sites *known)
{
    vector_deinit(&known->sites);
    map_deinit(&known->by_place);
    vector_deinit(&known->hot_paths);
    vector_deinit(&known->targets);
    vector_for_each(program, &known->programs)
        vector_deinit(&program->order);
    vector_deinit(&known->programs);
}

known_site_id known_sites_at(struct known_sites *known, placement_id placement, uint64_t address,
                             bool looked_up)
{
    if (!placement || placement >> PLACEMENT_BITS || address >> ADDRESS_BITS)
        return 0;
    struct map_entry *entry =
        map_at(&known->by_place, ((uint64_t)placement << ADDRESS_BITS | address) << 1 | looked_up);
    if (!entry->value) {
        entry->value = known->sites.count;
        vector_push(&known->sites, (struct known_site){address, placement, .looked_up = looked_up});
    }
    return (known_site_id)entry->value;
}

program_id known_sites_add_program(struct known_sites *known, uint64_t name_hash)
{
    vector_push(&known->programs, (struct known_program){name_hash});
    return (program_id)known->programs.count - 1;
}

void known_sites_list(struct known_sites *known, program_id program, known_site_id id)
{
    u32_vector *order = &known->programs.items[program].order;
    vector_push(order, id);
    known->sites.items[id].program = program;
    known->sites.items[id].turn = (uint32_t)order->count;
}

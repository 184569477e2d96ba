#include "capture/trace/translate/code/placements.h"

#include <string.h>

void placements_deinit(struct placements *placements)
{
    vector_deinit(&placements->all);
    map_deinit(&placements->by_copy);
    map_deinit(&placements->by_bias);
    map_deinit(&placements->by_identity);
}

placement_id placements_reserve(struct placements *placements, uint64_t identity)
{
    struct map_entry *known = map_at(&placements->by_identity, identity);
    if (!known->value) {
        vector_push(&placements->all, (struct placement){.identity = identity});
        known->value = placements->all.count;
    }
    return (placement_id)known->value;
}

static uint64_t identify_module(const struct recording *recording, module_id id)
{
    const struct module *module = &recording->modules.items[id];
    const char *build_id = recording_string(recording, module->build_id);
    return module->build_id ? hash_bytes(build_id, strlen(build_id))
                            : hash_pair(module->file_size, module->modified_date);
}

static placement_id placement_at(struct placements *placements, module_id module, uint64_t bias)
{
    struct map_entry *known = map_at(&placements->by_bias, hash_pair(module, bias));
    if (!known->value) {
        vector_push(&placements->all, (struct placement){module, bias});
        known->value = placements->all.count;
    }
    return (placement_id)known->value;
}

static placement_id placement_of_copy(struct placements *placements, module_id module,
                                      uint32_t copy, uint64_t bias)
{
    struct map_entry *known = map_at(&placements->by_copy, map_key(module, copy));
    if (known->value)
        return (placement_id)known->value;
    while (map_find(&placements->by_bias, hash_pair(module, bias)))
        bias++; /* blocks tell the copies apart by nothing else */
    uint64_t identity = hash_pair(identify_module(placements->recording, module), copy);
    placement_id id = placements_reserve(placements, identity);
    while (placements->all.items[id - 1].module) /* by the same file under another name */
        id = placements_reserve(placements, ++identity);
    placements->all.items[id - 1] = (struct placement){module, bias, identity};
    map_add(&placements->by_bias, hash_pair(module, bias))->value = id;
    return (placement_id)(known->value = id);
}

static void add(struct placer *placer, struct shifted_placement placed)
{
    const struct placement *placement = placer_placement(placer, placed.placement);
    vector_push(&placer->placed, placed);
    map_at(&placer->by_bias, hash_pair(placement->module, placement->bias + placed.shift))->value =
        placer->placed.count;
    map_at(&placer->shifts, placed.placement)->value = placed.shift;
    map_at(&placer->copies, placement->module)->value++;
}

void placer_init(struct placer *placer, struct placements *placements, const struct placer *parent)
{
    *placer = (struct placer){.placements = placements};
    if (parent)
        vector_for_each(placed, &parent->placed)
            add(placer, *placed);
}

void placer_deinit(struct placer *placer)
{
    vector_deinit(&placer->placed);
    map_deinit(&placer->by_bias);
    map_deinit(&placer->shifts);
    map_deinit(&placer->copies);
}

struct shifted_placement placer_place(struct placer *placer, module_id module, uint64_t bias)
{
    size_t known = map_value(&placer->by_bias, hash_pair(module, bias));
    if (known)
        return placer->placed.items[known - 1];
    placement_id id = placement_of_copy(placer->placements, module,
                                        (uint32_t)map_value(&placer->copies, module), bias);
    add(placer, (struct shifted_placement){id, bias - placer_placement(placer, id)->bias});
    return *vector_last(&placer->placed);
}

void placer_borrow_shift(struct placer *placer, module_id module, uint64_t bias, uint64_t shift)
{
    placement_id id = placement_at(placer->placements, module, bias - shift);
    if (!map_find(&placer->shifts, id))
        add(placer, (struct shifted_placement){id, shift});
}

bool placer_find_bias(const struct placer *placer, placement_id id, uint64_t *bias)
{
    const struct map_entry *shift = map_find(&placer->shifts, id);
    if (shift)
        *bias = placer_placement(placer, id)->bias + shift->value;
    return shift;
}

uint64_t placer_shift_of(const struct placer *placer, module_id module, uint64_t described_bias)
{
    return map_value(&placer->shifts,
                     map_value(&placer->placements->by_bias, hash_pair(module, described_bias)));
}

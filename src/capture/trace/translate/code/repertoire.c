#include "capture/trace/translate/code/repertoire.h"

#include "base/memory.h"

enum {
    ADDRESS_BITS = 39,
    PLACEMENT_BITS = 24
};

struct repertoire *repertoire_create(void)
{
    struct repertoire *repertoire = MEMORY_NEW(struct repertoire);
    vector_resize(&repertoire->recipes, 1);
    return repertoire;
}

void repertoire_destroy(struct repertoire *repertoire)
{
    vector_deinit(&repertoire->recipes);
    map_deinit(&repertoire->by_place);
    vector_deinit(&repertoire->order);
    free(repertoire);
}

recipe_id repertoire_recipe(struct repertoire *repertoire, placement_id placement, uint64_t address,
                            bool looked_up)
{
    if (!placement || placement >> PLACEMENT_BITS || address >> ADDRESS_BITS)
        return 0;
    struct map_entry *known = map_at(
        &repertoire->by_place, ((uint64_t)placement << ADDRESS_BITS | address) << 1 | looked_up);
    if (!known->value) {
        known->value = repertoire->recipes.count;
        vector_push(&repertoire->recipes,
                    (struct recipe){address, placement, .looked_up = looked_up});
    }
    return (recipe_id)known->value;
}

void repertoire_keep(struct repertoire *repertoire, recipe_id id, const struct version *version,
                     bool hot)
{
    struct recipe *recipe = &repertoire->recipes.items[id];
    *(hot ? &recipe->hot : &recipe->cold) = *version;
    if (!recipe->turn) {
        vector_push(&repertoire->order, id);
        recipe->turn = (uint32_t)repertoire->order.count;
    }
}

#include "base/sorted.h"
#include "binary/layers.h"
#include "unit.h"

enum {
    SPACE = 200
};

static uint32_t slow_winner(const layer_vector *layers, uint64_t address, enum layer_winner winner)
{
    uint32_t best = NO_LAYER;
    vector_for_each(layer, layers)
        if (layer->range.start <= address && address < layer->range.end &&
            (best == NO_LAYER || (layer->value > best) == (winner == HIGHEST_VALUE_WINS)))
            best = layer->value;
    return best;
}

static void flattening_agrees_with_a_search_of_every_layer(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 400; round++) {
        enum layer_winner winner = round % 2 ? HIGHEST_VALUE_WINS : LOWEST_VALUE_WINS;
        AUTO(vector_deinit) layer_vector layers = {0};
        AUTO(vector_deinit) boundary_vector boundaries = {0};
        for (int i = 0; i < round / 10; i++) {
            uint64_t start = unit_random(&seed) % SPACE, size = unit_random(&seed) % 40;
            vector_push(&layers, (struct layer){{start, start + size}, unit_random(&seed) % 30});
        }
        layers_flatten(&layers, winner, &boundaries);
        for (uint64_t address = 0; address < SPACE; address++) {
            struct address_range extent = {0, UINT64_MAX};
            uint32_t value = boundaries_find(&boundaries, address, &extent);
            assert_int_equal(value, slow_winner(&layers, address, winner));
            assert_in_range(address, extent.start, extent.end - 1);
            assert_int_equal(value, slow_winner(&layers, extent.start, winner));
            assert_int_equal(value, slow_winner(&layers, extent.end - 1, winner));
        }
    }
}

static void sorting_by_address_is_stable(void **state)
{
    uint64_t seed = 2;
    AUTO(vector_deinit) boundary_vector items = {0};
    for (uint32_t i = 0; i < 5000; i++)
        vector_push(&items, (struct boundary){unit_random(&seed) & 0x8100ff0000000003, i});
    SORT_BY_ADDRESS(&items, address);
    for (size_t i = 1; i < items.count; i++) {
        const struct boundary *before = &items.items[i - 1], *after = &items.items[i];
        assert_true(before->address < after->address ||
                    (before->address == after->address && before->value < after->value));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flattening_agrees_with_a_search_of_every_layer),
        cmocka_unit_test(sorting_by_address_is_stable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

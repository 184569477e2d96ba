#include "unit.h"

#include "base/memory.h"
#include "view/tui/inverted_tree.h"

enum {
    FUNCTIONS = 6,
    SAMPLES = 200,
    DEEPEST = 7,
    SEEDS = 50
};

static struct recording *random_recording(uint64_t seed)
{
    struct recording *recording = recording_create();
    recording_add_event(recording, "cpu-clock", "nanoseconds", 0, 0);
    for (int sample = 0; sample < SAMPLES; sample++) {
        stack_id stack = 0;
        for (uint64_t depth = 1 + unit_random(&seed) % DEEPEST; depth--;) {
            char name[] = {(char)('a' + unit_random(&seed) % FUNCTIONS), '\0'};
            stack = recording_intern_stack(recording, stack,
                                           recording_intern_named(recording, 0, name, 0));
        }
        recording_add_sample(recording,
                             &(struct sample){.stack = stack, .count = 1 + unit_random(&seed) % 3});
    }
    return recording;
}

static void grown_whole_it_is_the_tree_that_the_text_view_prints(void **state)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        AUTO(recording_cleanup) struct recording *recording = random_recording(seed << 32);
        AUTO(profile_deinit) struct profile profile = {0};
        assert_ok(
            profile_collect(recording, &(struct filter){0}, DETAIL_FUNCTIONS, NULL, &profile));
        AUTO(call_tree_deinit) struct call_tree plain, expected;
        call_tree_build(&profile, (struct call_tree_options){0}, &plain);
        call_tree_build(&profile, (struct call_tree_options){.invert = true}, &expected);
        AUTO(inverted_tree_deinit) struct inverted_tree inverted;
        inverted_tree_init(&inverted, &plain);
        AUTO_FREE bool *wanted = memory_allocate(recording->functions.count, sizeof(bool));
        wanted[1 + seed % FUNCTIONS] = true;
        inverted_tree_reach(&inverted, wanted);

        uint32_t node = 0, other = 0;
        do {
            inverted_tree_grow(&inverted, node);
            assert_string_equal(call_tree_name(&inverted.tree, node),
                                call_tree_name(&expected, other));
            assert_int_equal(inverted.tree.nodes.items[node].total,
                             expected.nodes.items[other].total);
            assert_int_equal(inverted.tree.nodes.items[node].depth,
                             expected.nodes.items[other].depth);
            node = call_tree_next(&inverted.tree, node, true);
            other = call_tree_next(&expected, other, true);
        } while (node || other);
        assert_int_equal(inverted.tree.nodes.count, expected.nodes.count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grown_whole_it_is_the_tree_that_the_text_view_prints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

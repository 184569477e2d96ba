#include "unit.h"

#include "analysis/inverted_tree.h"
#include "base/memory.h"

enum {
    FUNCTIONS = 6,
    THREADS = 3,
    SAMPLES = 200,
    DEEPEST = 7,
    SEEDS = 50
};

/* With `reversed`, the same samples with each stack upside down. */
static struct recording *random_recording(uint64_t seed, bool reversed)
{
    struct recording *recording = recording_create();
    recording_add_event(recording, "cpu-clock", "nanoseconds", 0, 0);
    for (uint32_t tid = 1; tid <= THREADS; tid++)
        recording_add_thread(recording, &(struct thread){.tid = tid});
    for (int sample = 0; sample < SAMPLES; sample++) {
        char names[DEEPEST][2] = {0};
        size_t depth = 1 + unit_random(&seed) % DEEPEST;
        for (size_t i = 0; i < depth; i++)
            names[reversed ? depth - 1 - i : i][0] = (char)('a' + unit_random(&seed) % FUNCTIONS);
        struct sample row = {.thread = 1 + sample % THREADS, .count = 1 + unit_random(&seed) % 3};
        for (size_t i = 0; i < depth; i++)
            row.stack = recording_intern_stack(recording, row.stack,
                                               recording_intern_named(recording, 0, names[i], 0));
        recording_add_sample(recording, &row);
    }
    return recording;
}

static void build(struct recording *recording, enum call_tree_grouping grouping,
                  struct call_tree *tree)
{
    AUTO(profile_deinit) struct profile profile = {0};
    assert_ok(profile_collect(recording, &(struct filter){0}, DETAIL_FUNCTIONS, NULL, &profile));
    call_tree_build(&profile, (struct call_tree_options){grouping}, tree);
}

static void grown_whole_it_is_the_tree_of_the_reversed_stacks(void **state)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        AUTO(recording_cleanup) struct recording *recording = random_recording(seed << 32, false);
        AUTO(recording_cleanup) struct recording *reversed = random_recording(seed << 32, true);
        enum call_tree_grouping grouping = seed % 2 ? GROUP_THREAD : GROUP_NONE;
        AUTO(call_tree_deinit) struct call_tree plain, expected;
        build(recording, grouping, &plain);
        build(reversed, grouping, &expected);
        AUTO(inverted_tree_deinit) struct inverted_tree inverted;
        inverted_tree_init(&inverted, &plain);
        AUTO_FREE bool *wanted = memory_allocate(recording->functions.count, sizeof(bool));
        wanted[1 + seed % FUNCTIONS] = true;
        if (grouping == GROUP_NONE)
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
        cmocka_unit_test(grown_whole_it_is_the_tree_of_the_reversed_stacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

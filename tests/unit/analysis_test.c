/* Breakdowns and call trees of random profiles, against counting them the slow way. */
#include "unit.h"

#include "analysis/breakdown.h"
#include "analysis/inverted_tree.h"
#include "analysis/timeline.h"
#include "recording/model/lookup.h"

enum {
    FUNCTIONS = 6,
    SAMPLES = 400,
    DEEPEST = 12,
    SEEDS = 20
};

struct expected {
    uint64_t self[FUNCTIONS], total[FUNCTIONS], outermost[FUNCTIONS];
};

static struct recording *random_recording(uint64_t seed, struct expected *expected)
{
    struct recording *recording = recording_create();
    recording_add_event(recording, "cpu-clock", "nanoseconds", 0, 0);
    for (int i = 0; i < SAMPLES; i++) {
        struct sample sample = {.count = 1 + unit_random(&seed) % 3};
        unsigned seen = 0;
        unsigned function = 0;
        for (uint64_t depth = 1 + unit_random(&seed) % DEEPEST; depth; depth--) {
            function = unit_random(&seed) % FUNCTIONS;
            expected->outermost[function] += seen ? 0 : sample.count;
            expected->total[function] += seen >> function & 1 ? 0 : sample.count;
            seen |= 1U << function;
            const char name[] = {(char)('a' + function), '\0'};
            sample.stack = recording_intern_stack(recording, sample.stack,
                                                  recording_intern_named(recording, 0, name, 0));
        }
        expected->self[function] += sample.count;
        recording_add_sample(recording, &sample);
    }
    return recording;
}

static void assert_top_level(const struct profile *profile, bool invert, const uint64_t *totals)
{
    AUTO(call_tree_deinit) struct call_tree tree;
    call_tree_build(profile, (struct call_tree_options){0}, &tree);
    if (invert)
        call_tree_invert(&tree, 0);
    const struct call_node *nodes = tree.nodes.items;
    assert_int_equal(nodes[0].total, profile->count);
    size_t visited = 1;
    for (uint32_t id = 0; (id = call_tree_next(&tree, id, true)); visited++) {
        if (nodes[id].depth == 1)
            assert_int_equal(nodes[id].total, totals[call_tree_name(&tree, id)[0] - 'a']);
        if (nodes[id].next_sibling)
            assert_true(nodes[id].total >= nodes[nodes[id].next_sibling].total);
    }
    assert_int_equal(visited, tree.nodes.count);
}

static void recursion_counts_once_toward_a_total(void **state)
{
    const struct filter everything = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct expected expected = {0};
        AUTO(recording_cleanup)
        struct recording *recording = random_recording(seed << 32, &expected);
        AUTO(profile_deinit) struct profile profile = {0};
        assert_ok(profile_collect(recording, &everything, DETAIL_FUNCTIONS, NULL, &profile));
        AUTO(breakdown_deinit) struct breakdown breakdown;
        breakdown_of_profile(&profile, BY_FUNCTION, &breakdown);
        assert_int_equal(breakdown.rows.count, FUNCTIONS);
        vector_for_each(row, &breakdown.rows) {
            int function = lookup_function_name(recording, row->id)[0] - 'a';
            assert_int_equal(row->self, expected.self[function]);
            assert_int_equal(row->total, expected.total[function]);
        }
        assert_top_level(&profile, false, expected.outermost);
        assert_top_level(&profile, true, expected.self);
    }
}

static void a_time_range_takes_its_part_of_a_long_wait(void **state)
{
    AUTO(recording_cleanup) struct recording *recording = recording_create();
    recording->info.mode = MODE_WALL;
    recording->info.start_time = 1000;
    const struct sample wait = {
        .time = 1100, .count = 10, .weight = 100}; /* at 100, 110, ... 190 */
    static const uint64_t cases[][3] = {{0, 100, 0},   {0, 101, 1},   {110, 130, 2}, {111, 131, 2},
                                        {190, 999, 1}, {191, 999, 0}, {0, 999, 10}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct filter filter = {.has_time = true, .from = cases[i][0], .to = cases[i][1]};
        AUTO(selection_deinit) struct selection selection;
        selection_init(&selection, recording, &filter);
        assert_int_equal(selection_count(&selection, &wait), cases[i][2]);
    }
}

/* A row has the recorded period, the count, and the period in the timeline. */
static void assert_wall_timeline(const uint64_t (*rows)[3], size_t count)
{
    enum {
        PERIOD = 1000000
    };
    AUTO(recording_cleanup) struct recording *recording = recording_create();
    recording->info.mode = MODE_WALL;
    recording_add_event(recording, "wall-clock", "nanoseconds", 1000, 0);
    recording->info.end_time = 7 * PERIOD;
    vector_push(&recording->threads, (struct thread){.tid = 1});
    for (size_t i = 0; i < count; i++)
        recording_add_sample(recording, &(struct sample){.thread = 1,
                                                         .time = rows[i][0] * PERIOD,
                                                         .count = rows[i][1],
                                                         .weight = rows[i][1] * PERIOD,
                                                         .state = i == 1});
    AUTO(timeline_deinit) struct timeline timeline;
    assert_ok(timeline_collect(
        &(struct subject){.recording = recording, .filter = &(struct filter){0}}, &timeline));
    assert_int_equal(timeline.runs.count, count);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(timeline.runs.items[i].duration, rows[i][1] * PERIOD);
        assert_int_equal(timeline.runs.items[i].time, rows[i][2] * PERIOD);
    }
}

static void a_timeline_keeps_every_period_of_a_stack_that_came_late(void **state)
{
    /* It ran in period 2, was preempted for three, and gave its stack as the last of them ended. */
    static const uint64_t later_on[][3] = {{0, 2, 0}, {3, 3, 2}, {5, 1, 5}, {6, 1, 6}};
    assert_wall_timeline(later_on, COUNT_OF(later_on));
    /* One stack came for periods 0 and 2, and the thread slept between them. */
    static const uint64_t at_the_start[][3] = {{0, 2, 0}, {1, 1, 2}, {3, 1, 3}};
    assert_wall_timeline(at_the_start, COUNT_OF(at_the_start));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_counts_once_toward_a_total),
        cmocka_unit_test(a_time_range_takes_its_part_of_a_long_wait),
        cmocka_unit_test(a_timeline_keeps_every_period_of_a_stack_that_came_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

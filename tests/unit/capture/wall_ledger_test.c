/* A simulated thread, whose true times are known, through the timesheet and the ledger. */
#include "unit.h"

#include "base/clock.h"
#include "capture/wall/ledger.h"
#include "capture/wall/timesheet.h"
#include "unwind/stack_end.h"

#define PERIOD (10 * NS_PER_MS)
#define STEP (100 * NS_PER_US)
#define TICK (4 * NS_PER_MS)
#define START NS_PER_SECOND

struct totals {
    uint64_t by_state[STATE_COUNT], by_stack[4];
    uint64_t estimated, not_observed;
};

/* Also checks that the samples lie end to end from the start. */
static struct totals sum_up(const sample_vector *samples)
{
    struct totals totals = {0};
    uint64_t time = START;
    vector_for_each(sample, samples) {
        assert_int_equal(sample->time, time);
        assert_int_equal(sample->weight, sample->count * PERIOD);
        time += sample->weight;
        totals.by_state[sample->state] += sample->count;
        totals.by_stack[sample->stack] += sample->count;
        totals.estimated += sample->flags & SAMPLE_ESTIMATED ? sample->count : 0;
        totals.not_observed += sample->end == STACK_NOT_OBSERVED ? sample->count : 0;
    }
    return totals;
}

/* As the kernel does, it counts running time at ticks and switches, and a queue at its end. */
struct simulation {
    uint64_t seed, now, change_at;
    enum thread_state state;
    uint64_t spent[STATE_COUNT];
    struct schedstat counters;
};

static void simulate_step(struct simulation *thread, const uint64_t longest[STATE_COUNT])
{
    thread->now += STEP;
    thread->spent[thread->state] += STEP;
    bool changes = thread->now >= thread->change_at;
    if (changes || thread->now % TICK == 0)
        thread->counters.running = thread->spent[STATE_RUNNING];
    if (!changes)
        return;
    if (thread->state == STATE_RUNNABLE) {
        thread->counters.runnable = thread->spent[STATE_RUNNABLE];
        thread->counters.arrivals++;
        thread->state = STATE_RUNNING;
    } else {
        bool sleeps = thread->state == STATE_RUNNING && unit_random(&thread->seed) % 2;
        thread->state = sleeps ? STATE_BLOCKED : STATE_RUNNABLE;
    }
    thread->change_at = thread->now + unit_random(&thread->seed) % longest[thread->state];
}

static void check_one_life(uint64_t seed)
{
    struct simulation thread = {.seed = seed << 32, .now = START, .state = STATE_RUNNABLE};
    uint64_t longest[STATE_COUNT];
    for (size_t state = 0; state < STATE_COUNT; state++)
        longest[state] = STEP << unit_random(&thread.seed) % 13;
    AUTO(ledger_deinit) struct ledger ledger = {PERIOD, START, PERIOD / 2, seed};
    AUTO(vector_deinit) sample_vector samples = {0};
    struct timesheet sheet;
    timesheet_init(&sheet, START, &thread.counters);

    for (unsigned round = 1; thread.now < START + 10 * NS_PER_SECOND; round++) {
        bool late = unit_random(&thread.seed) % 200 == 0 && thread.now < START + 8 * NS_PER_SECOND;
        for (uint64_t steps = 1 + unit_random(&thread.seed) % (late ? 5000 : 200); steps; steps--)
            simulate_step(&thread, longest);
        timesheet_update(&sheet, thread.now, &thread.counters,
                         thread.state == STATE_BLOCKED ? ACTIVITY_BLOCKED : ACTIVITY_ACTIVE);
        ledger_add_sighting(
            &ledger, &(struct sample){thread.now, PERIOD, .stack = 1, .state = thread.state});
        if (round % 10 == 0)
            ledger_settle(&ledger, sheet.spent, thread.now, false, &samples);
    }
    timesheet_close(&sheet, thread.now);
    ledger_settle(&ledger, sheet.spent, thread.now, true, &samples);

    struct totals totals = sum_up(&samples);
    uint64_t count = 0;
    for (size_t state = 0; state < STATE_COUNT; state++) {
        assert_in_range(totals.by_state[state] + 4, thread.spent[state] / PERIOD,
                        thread.spent[state] / PERIOD + 8);
        count += totals.by_state[state];
    }
    assert_int_equal(count, (thread.now - START + PERIOD / 2) / PERIOD);
}

static void test_samples_add_up_to_the_true_times(void **state)
{
    for (uint64_t seed = 1; seed <= 300; seed++)
        check_one_life(seed);
}

/* Ten seconds of running, with one sighting of each stack in every `interval` periods. */
static struct totals run_with_sightings(bool kernel_hidden, unsigned interval,
                                        uint64_t first_weight, uint64_t second_weight)
{
    AUTO(ledger_deinit) struct ledger ledger = {PERIOD, START, .kernel_hidden = kernel_hidden};
    AUTO(vector_deinit) sample_vector samples = {0};
    for (unsigned round = 1; round <= 1000; round++) {
        uint64_t spent[STATE_COUNT] = {round * PERIOD}, now = START + round * PERIOD;
        if (round % interval == 0) {
            ledger_add_sighting(&ledger, &(struct sample){now, first_weight, .stack = 1});
            ledger_add_sighting(&ledger, &(struct sample){now, second_weight, .stack = 2});
        }
        if (round % 10 == 0)
            ledger_settle(&ledger, spent, now, round == 1000, &samples);
    }
    return sum_up(&samples);
}

static void test_sightings_share_time_by_weight(void **state)
{
    struct totals totals = run_with_sightings(false, 1, PERIOD / 4, 3 * PERIOD / 4);
    assert_in_range(totals.by_stack[1], 235, 265);
    assert_int_equal(totals.by_stack[1] + totals.by_stack[2], 1000);
    assert_int_equal(totals.estimated + totals.not_observed, 0);
}

static void test_rare_sightings_are_not_passed_off_as_more(void **state)
{
    struct totals totals = run_with_sightings(false, 100, PERIOD, PERIOD);
    assert_int_equal(totals.not_observed, 90);
    assert_in_range(totals.estimated, 790, 900);
}

static void test_time_in_a_hidden_kernel_gets_no_user_stack(void **state)
{
    struct totals totals = run_with_sightings(true, 10, PERIOD, PERIOD);
    assert_in_range(totals.not_observed, 798, 800);
    assert_int_equal(totals.estimated, 0);
}

static void test_stolen_time_can_be_taken_back_from_blocked(void **state)
{
    struct timesheet sheet;
    timesheet_init(&sheet, START, &(struct schedstat){0});
    for (uint64_t round = 1; round <= 100; round++)
        timesheet_update(&sheet, START + round * PERIOD,
                         &(struct schedstat){round * PERIOD / 2, 0, 1}, ACTIVITY_ACTIVE);
    assert_int_equal(sheet.spent[STATE_BLOCKED], 49 * PERIOD);
    timesheet_deny_blocked(&sheet, 0, STATE_RUNNING);
    timesheet_close(&sheet, START + 100 * PERIOD);
    assert_int_equal(sheet.spent[STATE_BLOCKED], 0);
    assert_int_equal(sheet.spent[STATE_RUNNING], 100 * PERIOD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_samples_add_up_to_the_true_times),
        cmocka_unit_test(test_sightings_share_time_by_weight),
        cmocka_unit_test(test_rare_sightings_are_not_passed_off_as_more),
        cmocka_unit_test(test_time_in_a_hidden_kernel_gets_no_user_stack),
        cmocka_unit_test(test_stolen_time_can_be_taken_back_from_blocked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Rings that this test fills as the kernel would, through the drain and the parser. */
#include "unit.h"

#include "base/buffer.h"
#include "capture/perf/drain.h"
#include "capture/perf/record.h"
#include "unwind/perf_registers.h"

enum {
    RING_SIZE = 1 << 18,
    RINGS = 3,
    STACK_ROOM = 32768,
    PERIOD = 1000
};

struct machine {
    struct drain_source sources[RINGS];
    struct perf_event_mmap_page controls[RINGS];
    uint8_t data[RINGS][RING_SIZE];
    struct drain *drain;
    uint64_t last_time;
};

static int start_machine(void **state)
{
    struct machine *machine = *state = calloc(1, sizeof(*machine));
    for (int i = 0; i < RINGS; i++)
        machine->sources[i] =
            (struct drain_source){-1, {&machine->controls[i], machine->data[i], RING_SIZE}};
    assert_ok(drain_create(machine->sources, RINGS, PERIOD, false, &machine->drain));
    return 0;
}

static int stop_machine(void **state)
{
    drain_destroy(((struct machine *)*state)->drain);
    free(*state);
    return 0;
}

static size_t stack_size_at(uint64_t time)
{
    return time % 7 ? hash_number(time) % (STACK_ROOM + 1) : 0;
}

static void write_sample(struct machine *machine, int cpu, uint64_t time)
{
    AUTO(buffer_deinit) struct buffer record = {0};
    const uint64_t words[] = {0,      0x1234,
                              7,      time,
                              1,      cpu,
                              4,      PERF_CONTEXT_KERNEL,
                              0xff00, PERF_CONTEXT_USER,
                              0x1234, PERF_SAMPLE_REGS_ABI_64};
    buffer_append(&record, words, sizeof(words));
    for (int i = __builtin_popcountll(perf_registers_mask(arch_of_host()->isa)); i > 0; i--)
        buffer_append_number(&record, time, 8);
    buffer_append_number(&record, STACK_ROOM, 8);
    for (size_t i = 0; i < STACK_ROOM; i++)
        buffer_append_byte(&record, (uint8_t)(time + i));
    buffer_append_number(&record, stack_size_at(time), 8);
    *(struct perf_event_header *)record.bytes =
        (struct perf_event_header){PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, record.size};
    for (size_t i = 0; i < record.size; i++)
        machine->data[cpu][machine->controls[cpu].data_head++ % RING_SIZE] = record.bytes[i];
}

static void check_sample(void *context, const struct perf_event_header *record)
{
    struct machine *machine = context;
    struct perf_sample sample;
    assert_true(perf_parse_sample(record, PERIOD, &sample));
    uint64_t time = sample.origin.time;
    assert_int_equal(time, ++machine->last_time);
    assert_true(sample.kernel_count == 1 && sample.kernel_chain[0] == 0xff00);
    assert_true(sample.user_count == 1 && sample.user_chain[0] == 0x1234);
    assert_int_equal(sample.registers.pc, time);
    assert_int_equal(sample.stack_size, stack_size_at(time));
    assert_true(record->size < sample.stack_size + 512);
    size_t same = 0;
    while (same < sample.stack_size && sample.stack[same] == (uint8_t)(time + same))
        same++;
    assert_int_equal(same, sample.stack_size);
}

static void samples_come_out_whole_and_in_order(void **state)
{
    struct machine *machine = *state;
    uint64_t seed = 1, time = 0;
    for (int round = 0; round < 100; round++) {
        for (uint64_t count = unit_random(&seed) % 8; count > 0; count--)
            write_sample(machine, (int)(unit_random(&seed) % RINGS), ++time);
        assert_int_equal(drain_deliver(machine->drain, check_sample, machine).dropped_samples, 0);
        assert_int_equal(machine->last_time, time);
        for (int i = 0; i < RINGS; i++)
            assert_int_equal(machine->controls[i].data_tail, machine->controls[i].data_head);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(samples_come_out_whole_and_in_order, start_machine,
                                        stop_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

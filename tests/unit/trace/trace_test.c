/* Seeded runs of a made-up machine must come back whole from the builder and the sink. */
#include "unit.h"

#include "analysis/breakdown.h"
#include "analysis/trace/replay.h"
#include "analysis/trace/stacks.h"
#include "analysis/trace/trace_counts.h"
#include "analysis/trace/trace_profile.h"
#include "recording/trace/totals.h"
#include "recording/trace/trace_builder.h"

/* The code is cells, each of which is these instructions in turn. */
enum spot {
    SPOT_BRANCH,
    SPOT_CALL,
    SPOT_JUMP,
    SPOT_RETURN,
    SPOT_COUNT
};

static const struct {
    uint8_t bytes[4];
    uint8_t size, count;
} spots[SPOT_COUNT] = {
    {{0x90, 0x90, 0x74, 0x02}, 4, 3}, /* nop; nop; je over the call */
    {{0xff, 0xd0}, 2, 1},             /* call *%rax */
    {{0x90, 0xff, 0xe0}, 3, 2},       /* nop; jmp *%rax */
    {{0xc3}, 1, 1},                   /* ret */
};

enum {
    CELLS = 400, /* more targets for one site than a byte can number */
    CODE = 0x10000,
    CELL_SIZE = 16,
    COROUTINES = 3,
    DEEPEST = 40,
    FRAME_SIZE = 48,
};

struct expected {
    uint64_t address, stack_hash;
    uint32_t count;
    bool taken;
};

struct coroutine {
    uint32_t depth;
    uint32_t cells[DEEPEST + 1]; /* of each call */
};

struct machine {
    uint64_t seed;
    struct recording *recording;
    struct trace_builder *builder;
    struct trace_walker *walker;
    struct coroutine coroutines[COROUTINES], *current;
    VECTOR(struct expected) steps;
    uint64_t instructions, branches;
};

static uint64_t address_of(uint32_t cell, enum spot spot)
{
    uint64_t address = CODE + cell * CELL_SIZE;
    for (unsigned i = 0; i < spot; i++)
        address += spots[i].size;
    return address;
}

static uint32_t pick(struct machine *machine, uint32_t limit)
{
    return (uint32_t)(unit_random(&machine->seed) % limit);
}

static void run(struct machine *machine, uint32_t cell, enum spot spot, bool taken)
{
    const struct coroutine *current = machine->current;
    struct piece_code code = {
        {.address = address_of(cell, spot)}, ISA_X86_64, spots[spot].bytes, spots[spot].size};
    uint64_t top = 0x7f0000000000 + (uint64_t)(current - machine->coroutines) * (1 << 20);
    /* A function begins just under its return address, and makes its frame before it calls. */
    uint64_t pointer = top - current->depth * FRAME_SIZE - (spot == SPOT_JUMP ? FRAME_SIZE - 8 : 0);
    trace_walker_set_time(machine->walker, machine->steps.count * 1000);
    trace_walker_run_at(machine->walker, trace_builder_piece(machine->builder, &code), pointer);
    struct expected step = {code.place.address, .count = spots[spot].count, .taken = taken};
    for (uint32_t i = 0; i < current->depth; i++)
        step.stack_hash = hash_pair(step.stack_hash, address_of(current->cells[i], SPOT_JUMP) - 1);
    vector_push(&machine->steps, step);
    machine->instructions += step.count;
    machine->branches += taken;
}

/* Runs from a function's start to a call, or to a return and on to the next start. */
static void run_function(struct machine *machine)
{
    struct coroutine *current = machine->current;
    uint32_t cell = pick(machine, 4) ? pick(machine, 3) : pick(machine, CELLS);
    if (current->depth < 2 || (current->depth < DEEPEST && pick(machine, 16) < 9)) {
        run(machine, cell, SPOT_BRANCH, false);
        run(machine, cell, SPOT_CALL, true);
        current->cells[current->depth++] = cell;
        return;
    }
    run(machine, cell, SPOT_RETURN, true);
    struct coroutine *other = &machine->coroutines[pick(machine, COROUTINES)];
    if (!pick(machine, 30) && other != current) {
        current = machine->current = other;
        if (!current->depth)
            return;
    } else if (!pick(machine, 30)) {
        current->depth -= pick(machine, current->depth - 1); /* a longjmp */
    }
    run(machine, current->cells[--current->depth], SPOT_JUMP, true);
}

static void machine_record(struct machine *machine, uint64_t seed, size_t steps,
                           struct trace_sink_options options)
{
    *machine = (struct machine){.seed = seed << 32, .recording = recording_create()};
    machine->current = machine->coroutines;
    machine->recording->info.mode = MODE_TRACE;
    options.stack_pointers = true;
    machine->builder = trace_builder_create(machine->recording, &options);
    machine->walker = trace_walker_open(
        machine->builder, recording_add_thread(machine->recording, &(struct thread){.tid = 1}));
    while (machine->steps.count < steps)
        run_function(machine);
    run(machine, 0, SPOT_BRANCH, false);
    assert_ok(trace_builder_finish(machine->builder));
    trace_builder_destroy(machine->builder);
    assert_int_equal(recording_counter(machine->recording, COUNTER_INSTRUCTIONS),
                     machine->instructions);
    assert_int_equal(recording_counter(machine->recording, COUNTER_BRANCHES), machine->branches);
}

static void machine_deinit(struct machine *machine)
{
    recording_destroy(machine->recording);
    vector_deinit(&machine->steps);
}

static void check_step(const struct machine *machine, const struct replay *replay,
                       const struct replay_step *step, size_t index)
{
    const struct trace_block *blocks = machine->recording->trace.blocks.items;
    const struct expected *expected = &machine->steps.items[index];
    assert_non_null(step);
    assert_int_equal(blocks[step->block].address, expected->address);
    assert_int_equal(step->taken, expected->taken);
    if (index + 1 < machine->steps.count)
        assert_int_equal(blocks[step->next].address, expected[1].address);
    struct replay_stack stack = replay_stack(replay);
    uint64_t hash = 0;
    for (uint32_t i = 0; i < stack.depth; i++)
        hash = hash_pair(hash, frame_place(machine->recording, stack.frames[i]).address);
    assert_int_equal(hash, expected->stack_hash);
}

static void test_path_and_stacks_come_back(void **state)
{
    for (uint64_t seed = 1; seed <= 5; seed++) {
        AUTO(machine_deinit) struct machine machine;
        machine_record(&machine, seed, 30000, (struct trace_sink_options){0});
        struct replay *replay;
        assert_ok(replay_open(machine.recording, NULL, 0, NULL, &replay));
        for (size_t i = 0; i < machine.steps.count; i++)
            check_step(&machine, replay, replay_next(replay), i);
        assert_null(replay_next(replay));
        assert_ok(replay_close(replay));
    }
}

static size_t step_at(const struct machine *machine, uint64_t instruction)
{
    size_t index = 0;
    for (uint64_t seen = 0; (seen += machine->steps.items[index].count) <= instruction;)
        index++;
    return index;
}

static void test_each_chunk_decodes_alone(void **state)
{
    AUTO(machine_deinit) struct machine machine;
    machine_record(&machine, 6, 400000, (struct trace_sink_options){.last = 60000});
    struct replay_extent extent = replay_extent(machine.recording, 1);
    assert_true(machine.recording->file.chunks.count > 1 && extent.first > 0);
    assert_int_equal(extent.end, machine.instructions);
    assert_true(machine.steps.count - step_at(&machine, extent.first) >= 60000);
    struct replay *replay;
    assert_ok(replay_open(machine.recording, NULL, 1, NULL, &replay));
    for (int i = 0; i < 30; i++) {
        uint64_t wanted = extent.first + pick(&machine, (uint32_t)(extent.end - extent.first));
        replay_seek(replay, wanted);
        check_step(&machine, replay, replay_next(replay), step_at(&machine, wanted));
    }
    assert_ok(replay_close(replay));
}

static void test_every_way_of_counting_agrees(void **state)
{
    AUTO(machine_deinit) struct machine path;
    AUTO(machine_deinit) struct machine tallies;
    machine_record(&path, 7, 50000, (struct trace_sink_options){0});
    machine_record(&tallies, 7, 50000, (struct trace_sink_options){.counts = true});
    struct trace_counts counts[3];
    for (int i = 0; i < 3; i++) {
        assert_ok(trace_counts_collect(i ? path.recording : tallies.recording,
                                       &(struct trace_counts_options){.inclusive = i == 2},
                                       &counts[i]));
        assert_int_equal(counts[i].instructions, path.instructions);
        assert_int_equal(counts[i].branches, path.branches);
        assert_memory_equal(counts[i].blocks.items, counts[0].blocks.items,
                            counts[0].blocks.count * sizeof(struct block_count));
        assert_int_equal(counts[i].edges.count, counts[0].edges.count);
        for (size_t j = 0; j < counts[0].edges.count; j++)
            assert_memory_equal(&counts[i].edges.items[j], &counts[0].edges.items[j],
                                offsetof(struct trace_edge, inclusive));
    }
    for (int i = 0; i < 3; i++)
        trace_counts_deinit(&counts[i]);
}

static void test_flat_totals_equal_those_of_the_stacks(void **state)
{
    AUTO(machine_deinit) struct machine machine;
    machine_record(&machine, 8, 50000, (struct trace_sink_options){0});
    const struct filter filters[] = {{0}, {.has_time = true, .from = 10000000, .to = 30000000}};
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        AUTO(profile_deinit) struct profile profile = {0};
        AUTO(breakdown_deinit) struct breakdown flat = {0};
        AUTO(breakdown_deinit) struct breakdown stacked = {0};
        assert_ok(breakdown_compute(machine.recording, &filters[i], BY_FUNCTION, NULL, &flat));
        assert_ok(
            profile_collect(machine.recording, &filters[i], DETAIL_FUNCTIONS, NULL, &profile));
        breakdown_of_profile(&profile, BY_FUNCTION, &stacked);
        assert_true(i ? flat.count > machine.instructions / 3 &&
                            flat.count < machine.instructions / 2
                      : flat.count == machine.instructions);
        assert_int_equal(flat.rows.count, stacked.rows.count);
        for (size_t j = 0; j < flat.rows.count; j++) {
            assert_int_equal(flat.rows.items[j].id, stacked.rows.items[j].id);
            assert_int_equal(flat.rows.items[j].total, stacked.rows.items[j].total);
            assert_int_equal(flat.rows.items[j].calls, stacked.rows.items[j].calls);
        }
    }
}

static uint64_t hash_of_profile(struct recording *recording, const struct filter *filter,
                                uint64_t slice_size)
{
    AUTO(profile_deinit) struct profile profile = {.recording = recording};
    AUTO(vector_deinit) u32_vector slices = {0};
    assert_ok(trace_collect_sliced_profile(filter, slice_size, NULL, &profile, &slices));
    uint64_t sum = 0;
    for (size_t i = 0; i < profile.entries.count; i++) {
        const struct profile_entry *entry = &profile.entries.items[i];
        sum += hash_pair(hash_pair(map_key(entry->stack, slices.items[i]), entry->count),
                         entry->calls);
    }
    return sum;
}

/* Of all that the views work out from totals. */
static uint64_t hash_of_sums(struct recording *recording, const struct filter *filter)
{
    uint64_t sum = hash_of_profile(recording, filter, 0) +
                   hash_of_profile(recording, filter, SHORTEST_TOTALS_SLICE) +
                   hash_of_profile(recording, filter, SHORTEST_TOTALS_SLICE / 3);
    AUTO(breakdown_deinit) struct breakdown flat = {0};
    assert_ok(breakdown_compute(recording, filter, BY_FUNCTION, NULL, &flat));
    vector_for_each(row, &flat.rows)
        sum += hash_pair(hash_pair(row->id, row->self), hash_pair(row->total, row->calls));
    AUTO(trace_counts_deinit) struct trace_counts counts = {0};
    assert_ok(trace_counts_collect(recording, &(struct trace_counts_options){filter}, &counts));
    vector_for_each(block, &counts.blocks)
        sum = hash_pair(hash_pair(sum, block->runs), block->taken);
    vector_for_each(edge, &counts.edges)
        sum = hash_pair(hash_pair(sum, map_key(edge->from, edge->to)), edge->count);
    return sum;
}

static void test_stored_totals_equal_the_replay(void **state)
{
    const struct filter filters[] = {{0}, {.has_time = true, .from = 10000000, .to = 90000000}};
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        AUTO(machine_deinit) struct machine machine;
        machine_record(&machine, 9 + i, 150000,
                       (struct trace_sink_options){.totals_credit = INT64_MAX / 2});
        chunk_vector *chunks = &machine.recording->file.chunks;
        assert_int_equal(vector_last(chunks)->kind, CHUNK_TOTALS);
        uint64_t stored = hash_of_sums(machine.recording, &filters[i]);
        vector_last(chunks)->kind = UINT32_MAX;
        assert_int_equal(hash_of_sums(machine.recording, &filters[i]), stored);

        /* With the totals back, a sum of everything does not read the path at all. */
        vector_last(chunks)->kind = CHUNK_TOTALS;
        chunks->items[0].body_checksum++;
        AUTO(breakdown_deinit) struct breakdown flat = {0};
        assert_int_equal(error_discard(breakdown_compute(machine.recording, &filters[i],
                                                         BY_FUNCTION, NULL, &flat)),
                         filters[i].has_time);
    }
}

static void test_totals_are_given_up_where_stacks_do_not_repeat(void **state)
{
    AUTO(machine_deinit) struct machine machine;
    machine_record(&machine, 11, 150000, (struct trace_sink_options){.totals_credit = 5 << 20});
    vector_for_each(chunk, &machine.recording->file.chunks)
        assert_int_equal(chunk->kind, CHUNK_TRACE);
}

static void test_the_counts_of_very_many_threads_are_pooled(void **state)
{
    enum {
        THREADS = 1500,
        PIECES = 1000
    };
    AUTO(recording_cleanup) struct recording *recording = recording_create();
    struct trace_builder *builder =
        trace_builder_create(recording, &(struct trace_sink_options){.counts = true});
    const string_id names[] = {recording_intern_string(recording, "even"),
                               recording_intern_string(recording, "odd")};
    uint32_t pieces[PIECES];
    for (uint32_t i = 0; i < PIECES; i++)
        pieces[i] = trace_builder_piece(
            builder,
            &(struct piece_code){{.address = CODE + i}, ISA_X86_64, (const uint8_t[]){0x90}, 1});
    for (uint32_t tid = 0; tid < THREADS; tid++) {
        struct trace_walker *walker = trace_walker_open(
            builder,
            recording_add_thread(recording, &(struct thread){.tid = tid, .name = names[tid % 2]}));
        for (uint32_t i = 0; i < PIECES - tid % 2; i++)
            trace_walker_run(walker, pieces[i]);
        trace_walker_close(walker);
    }
    assert_ok(trace_builder_finish(builder));
    trace_builder_destroy(builder);

    uint64_t runs[2] = {0};
    vector_for_each(tally, &recording->trace.tallies)
        runs[recording->threads.items[tally->thread].name == names[1]] +=
            tally->route ? tally->count : 0;
    assert_int_equal(runs[0], THREADS / 2 * PIECES);
    assert_int_equal(runs[1], THREADS / 2 * (PIECES - 1));
    assert_in_range(recording->trace.tallies.count, 1 << 20, (1 << 20) + 4 * PIECES);
    assert_in_range(recording_counter(recording, "pooled_threads"), 400, 500);
    assert_int_equal(recording->notes.count, 1);
}

static void test_bad_logs_are_refused(void **state)
{
    const struct {
        uint32_t words[4];
        size_t size;
        const char *reason;
    } logs[] = {
        {{log_head(3, 1), 1}, 8, "route that does not exist"},
        {{log_head(2, 1), 1}, 8, "route that does not exist"}, /* at another address */
        {{log_head(1, 1)}, 4, "route that does not exist"},
        {{log_head(1, 2), 1, 1}, 12, "route that does not exist"},
        {{log_head(1, 1), 9999}, 8, "route that does not exist"},
        {{log_head(1, 1), 1}, 10, "ends inside a word"},
        {{LOG_KERNEL, 1}, 8, "ends inside an event"},
        {{log_head(0, 0)}, 4, "unknown event"},
        {{log_head(0, 3)}, 16, "unknown event"}, /* too short for a stamp */
    };
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        AUTO(recording_cleanup) struct recording *recording = recording_create();
        struct trace_sink *sink = trace_sink_create(recording, &(struct trace_sink_options){0});
        struct trace_stream *stream = trace_stream_open(sink, 0);
        fork_id fork = trace_add_place_fork(recording, (struct trace_place){.address = CODE});
        trace_add_place_fork(recording, (struct trace_place){.address = CODE + 1});
        trace_stream_enter(stream, &(struct trace_arrival){ENTRY_START, fork});
        trace_stream_write(stream, logs[i].words, logs[i].size, 0);
        assert_fails(trace_sink_finish(sink), logs[i].reason);
        trace_sink_destroy(sink);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_path_and_stacks_come_back),
        cmocka_unit_test(test_each_chunk_decodes_alone),
        cmocka_unit_test(test_every_way_of_counting_agrees),
        cmocka_unit_test(test_flat_totals_equal_those_of_the_stacks),
        cmocka_unit_test(test_stored_totals_equal_the_replay),
        cmocka_unit_test(test_totals_are_given_up_where_stacks_do_not_repeat),
        cmocka_unit_test(test_the_counts_of_very_many_threads_are_pooled),
        cmocka_unit_test(test_bad_logs_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

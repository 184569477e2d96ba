/* The file: what is written is read, whatever then happens to its end or its middle. */
#include "unit.h"

#include "base/file.h"
#include "base/memory.h"
#include "recording/file/reader.h"
#include "recording/file/writer.h"
#include "recording/model/lookup.h"
#include "recording/model/schema.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
    FLUSHES = 4,
    SAMPLES_PER_FLUSH = 25,
    FUTURE_CHUNK = 999
};

struct fixture {
    char folder[32];
    char *path;
    struct recording *recording;
    struct writer *writer;
    thread_id thread;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = MEMORY_NEW(struct fixture);
    strcpy(fixture->folder, "/tmp/footfall-unit-XXXXXX");
    assert_non_null(mkdtemp(fixture->folder));
    fixture->path = string_format("%s/a.rec", fixture->folder);
    struct recording *recording = fixture->recording = recording_create();
    recording_add_event(recording, "cpu-clock", "nanoseconds", 999, 0);
    struct thread thread = {
        .process = recording_add_process(recording, &(struct process){.pid = 7}), .tid = 8};
    fixture->thread = recording_add_thread(recording, &thread);
    assert_ok(writer_create(recording, fixture->path, WRITER_TAKES_ROWS, &fixture->writer));
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    writer_destroy(fixture->writer);
    recording_destroy(fixture->recording);
    int status = unlink(fixture->path) + rmdir(fixture->folder);
    free(fixture->path);
    free(fixture);
    return status;
}

/* Sample N has time N, and a weight and a leaf that follow from N. */
static void add_sample(struct fixture *fixture, uint64_t number, stack_id caller)
{
    struct recording *recording = fixture->recording;
    location_id leaf = recording_intern_location(recording, 0, hash_number(number), LOCATION_EXACT);
    recording_add_sample(
        recording, &(struct sample){.time = number,
                                    .weight = ~hash_number(number),
                                    .thread = fixture->thread,
                                    .stack = recording_intern_stack(recording, caller, leaf)});
}

static void assert_samples(const struct recording *recording)
{
    for (uint64_t number = 0; number < recording->samples.count; number++) {
        const struct sample *sample = &recording->samples.items[number];
        location_id leaf = recording->stacks.items[sample->stack].location;
        assert_int_equal(sample->time, number);
        assert_int_equal(sample->weight, ~hash_number(number));
        assert_int_equal(recording->locations.items[leaf].address, hash_number(number));
    }
}

static void write_in_flushes(struct fixture *fixture, struct buffer *bytes)
{
    for (uint64_t number = 0; number < FLUSHES * SAMPLES_PER_FLUSH;) {
        add_sample(fixture, number++, 0);
        if (number % SAMPLES_PER_FLUSH == 0)
            assert_ok(writer_flush(fixture->writer));
    }
    assert_ok(writer_finish(fixture->writer));
    assert_ok(file_read(fixture->path, SIZE_MAX - 1, bytes));
}

static struct error *open_bytes(const uint8_t *bytes, size_t size, struct recording **recording)
{
    AUTO_CLOSE int descriptor = memfd_create("recording", 0);
    assert_ok(file_write_all(descriptor, "memory", bytes, size));
    return reader_open(descriptor, "a.rec", recording);
}

static struct recording *reopen(const struct fixture *fixture)
{
    AUTO_CLOSE int descriptor = open(fixture->path, O_RDONLY);
    struct recording *recording = NULL;
    assert_ok(reader_open(descriptor, "a.rec", &recording));
    return recording;
}

static void rows_that_change_are_saved_again(void **state)
{
    struct fixture *fixture = *state;
    struct recording *written = fixture->recording;
    recording_set_counter(written, COUNTER_LOST, 1);
    assert_ok(writer_flush(fixture->writer));
    written->threads.items[fixture->thread].name = recording_intern_string(written, "renamed");
    recording_touch(written, TABLE_THREADS, fixture->thread);
    recording_add_to_counter(written, COUNTER_LOST, 2);
    struct raw_state raw = {
        ISA_RISCV32, {.pc = 5, .values[32] = 6, .known = 1ULL << 32}, (const uint8_t *)"a\0b", 3};
    recording_add_sample(written, &(struct sample){.raw = recording_add_raw(written, &raw)});
    assert_ok(writer_finish(fixture->writer));

    AUTO(recording_cleanup) struct recording *read = reopen(fixture);
    assert_true(read->finished);
    assert_string_equal(recording_string(read, read->threads.items[fixture->thread].name),
                        "renamed");
    assert_int_equal(recording_counter(read, COUNTER_LOST), 3);
    struct raw_state back;
    assert_true(recording_sample_raw(read, &read->samples.items[0], &back));
    assert_int_equal(back.registers.values[32], 6);
    assert_int_equal(back.stack_size, 3);
    assert_memory_equal(back.stack, "a\0b", 3);
}

static void a_file_cut_anywhere_opens_up_to_a_whole_flush(void **state)
{
    AUTO(buffer_deinit) struct buffer bytes = {0};
    write_in_flushes(*state, &bytes);
    size_t most = 0;
    bool opened = false;
    for (size_t size = 0; size <= bytes.size; size++) {
        AUTO(recording_cleanup) struct recording *read = NULL;
        if (error_discard(open_bytes(bytes.bytes, size, &read))) {
            assert_false(opened);
            continue;
        }
        opened = true;
        assert_int_equal(read->finished, size >= bytes.size - FILE_TRAILER_SIZE);
        assert_int_equal(read->samples.count % SAMPLES_PER_FLUSH, 0);
        assert_true(read->samples.count >= most);
        most = read->samples.count;
        assert_samples(read);
    }
    assert_int_equal(most, FLUSHES * SAMPLES_PER_FLUSH);
}

/* A flipped bit is an error, unless the index or the chunks make up for each other. */
static void damage_never_gives_wrong_samples(void **state)
{
    AUTO(buffer_deinit) struct buffer bytes = {0};
    write_in_flushes(*state, &bytes);
    size_t refused = 0;
    for (size_t offset = 0; offset < bytes.size; offset++) {
        AUTO(recording_cleanup) struct recording *read = NULL;
        bytes.bytes[offset] ^= 1 << offset % 8;
        if (error_discard(open_bytes(bytes.bytes, bytes.size, &read))) {
            refused++;
        } else {
            assert_int_equal(read->samples.count, FLUSHES * SAMPLES_PER_FLUSH);
            assert_samples(read);
        }
        bytes.bytes[offset] ^= 1 << offset % 8;
    }
    assert_true(refused > bytes.size / 2);
}

static void append_chunk(struct fixture *fixture, unsigned kind, const uint8_t *body, size_t size)
{
    struct chunk_packer *packer = chunk_packer_create(1);
    AUTO(buffer_deinit) struct buffer packed = {0};
    chunk_pack(packer, kind, "\1", 1, body, size, &packed);
    chunk_packer_destroy(packer);
    assert_ok(writer_append(fixture->writer, &packed));
}

static void what_a_later_version_adds_is_skipped(void **state)
{
    struct fixture *fixture = *state;
    static const uint8_t tables[] = {
        100,         2, 0xaa, 0xbb,                 /* a table that is not known */
        TABLE_NOTES, 7, 1,    2,    0, 0, 0, 0, 42, /* one note, with a second column */
    };
    append_chunk(fixture, FUTURE_CHUNK, tables, sizeof(tables));
    append_chunk(fixture, CHUNK_TABLES, tables, sizeof(tables));
    add_sample(fixture, 0, 0);
    assert_ok(writer_finish(fixture->writer));
    AUTO(recording_cleanup) struct recording *read = reopen(fixture);
    assert_int_equal(read->notes.count, 1);
    assert_int_equal(read->samples.count, 1);
}

static void bad_references_and_newer_formats_are_refused(void **state)
{
    struct fixture *fixture = *state;
    vector_push(&fixture->recording->stacks, (struct stack){.caller = 1}); /* its own caller */
    assert_ok(writer_finish(fixture->writer));
    AUTO(buffer_deinit) struct buffer bytes = {0};
    assert_ok(file_read(fixture->path, SIZE_MAX - 1, &bytes));
    struct recording *read = NULL;
    assert_fails(open_bytes(bytes.bytes, bytes.size, &read), "row 1 of table stacks");
    bytes.bytes[FILE_MAGIC_SIZE] = bytes.bytes[FILE_MAGIC_SIZE + 4] = FORMAT_VERSION + 1;
    assert_fails(open_bytes(bytes.bytes, bytes.size, &read), "format version");
}

static void stacks_leave_memory_and_keep_their_ids(void **state)
{
    enum {
        SAMPLES = 1200000
    };
    struct fixture *fixture = *state;
    struct recording *written = fixture->recording;
    stack_id root =
        recording_intern_stack(written, 0, recording_intern_named(written, 0, "root", 0));
    for (uint64_t number = 0; number < SAMPLES;) {
        add_sample(fixture, number++, root);
        if (number % 100000 == 0)
            assert_ok(writer_flush(fixture->writer));
    }
    assert_true(written->stacks.count < SAMPLES / 4);
    assert_int_equal(written->samples.count, 0);
    assert_ok(writer_finish(fixture->writer));

    AUTO(recording_cleanup) struct recording *read = reopen(fixture);
    assert_int_equal(read->samples.count, SAMPLES);
    assert_samples(read);
    assert_int_equal(read->stacks.items[vector_last(&read->samples)->stack].caller, root);
}

static void a_snapshot_appears_whole_or_not_at_all(void **state)
{
    struct fixture *fixture = *state;
    recording_add_note(fixture->recording, "later");
    assert_ok(writer_begin_snapshot(fixture->writer, TABLE_TALLIES));
    assert_ok(writer_flush(fixture->writer));
    AUTO(recording_cleanup) struct recording *before = reopen(fixture);
    assert_int_equal(before->notes.count, 0);
    assert_ok(writer_commit_snapshot(fixture->writer));
    AUTO(recording_cleanup) struct recording *after = reopen(fixture);
    assert_int_equal(after->notes.count, 1);
    assert_int_equal(after->threads.items[fixture->thread].tid, 8);
}

static void snapshots_replace_tallies_and_do_not_grow(void **state)
{
    struct fixture *fixture = *state;
    struct recording *recording = fixture->recording;
    uint64_t largest[2] = {0};
    for (uint32_t round = 0; round < 200; round++) {
        recording_set_counter(recording, "rounds", round);
        vector_resize(&recording->trace.tallies, 2 + round % 3);
        recording->trace.tallies.items[1].count = round;
        assert_ok(writer_begin_snapshot(fixture->writer, TABLE_TALLIES));
        assert_ok(writer_commit_snapshot(fixture->writer));
        largest[round / 100] = MAX(largest[round / 100], writer_size(fixture->writer));
        AUTO(recording_cleanup) struct recording *read = reopen(fixture);
        assert_int_equal(recording_counter(read, "rounds"), round);
        assert_int_equal(read->trace.tallies.count, 2 + round % 3);
        assert_int_equal(read->trace.tallies.items[1].count, round);
    }
    assert_true(largest[1] < largest[0] + largest[0] / 10);
    assert_ok(writer_finish(fixture->writer));
    AUTO(recording_cleanup) struct recording *finished = reopen(fixture);
    assert_true(finished->finished);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(rows_that_change_are_saved_again),
        TEST(a_file_cut_anywhere_opens_up_to_a_whole_flush),
        TEST(damage_never_gives_wrong_samples),
        TEST(what_a_later_version_adds_is_skipped),
        TEST(bad_references_and_newer_formats_are_refused),
        TEST(stacks_leave_memory_and_keep_their_ids),
        TEST(a_snapshot_appears_whole_or_not_at_all),
        TEST(snapshots_replace_tallies_and_do_not_grow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Constructed Branch Trace Store records, over code that lies in this test's own memory. */
#include "unit.h"
#include <string.h>

#include "analysis/trace/replay.h"
#include "capture/trace/bts/bts_order.h"

static const uint8_t code[] = {
    0x90,                         /*  0: nop */
    0x74, 0x02,                   /*  1: je 5 */
    0x0f, 0x05,                   /*  3: syscall */
    0xe8, 0x02, 0x00, 0x00, 0x00, /*  5: call 12 */
    0xeb, 0xf4,                   /* 10: jmp 0 */
    0x90,                         /* 12: nop */
    0xc3,                         /* 13: ret */
    0,    0,    0,    0,    0,    0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
};

#define KERNEL UINT64_C(0xffffffff81000000)

static void feed(struct bts_path *path, struct tracked_thread *thread, uint64_t from, uint64_t to)
{
    struct {
        struct perf_event_header header;
        uint64_t ip;
        uint32_t pid, tid;
        uint64_t time, address, id, cpu;
    } sample = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(sample)},
                .ip = from == KERNEL ? from : (uintptr_t)code + from,
                .pid = thread->tid,
                .tid = thread->tid,
                .time = 5,
                .address = (uintptr_t)code + to};
    struct bts_record record;
    assert_true(bts_parse(&sample.header, &record));
    bts_path_take(path, thread, &record);
    sample.header.size -= sizeof(uint64_t);
    assert_false(bts_parse(&sample.header, &record));
}

/* Each block as its offset, "k" or "g" before it for an entry, and ">" after it if it branched. */
static char *describe(struct recording *recording)
{
    struct buffer text = {0};
    struct replay *replay;
    assert_ok(replay_open(recording, NULL, 0, NULL, &replay));
    for (const struct replay_step *step; (step = replay_next(replay));)
        buffer_printf(&text, "%s%d%s ",
                      step->entry == ENTRY_KERNEL ? "k"
                      : step->entry == ENTRY_GAP  ? "g"
                                                  : "",
                      (int)(recording->trace.blocks.items[step->block].address - (uintptr_t)code),
                      step->taken ? ">" : "");
    assert_ok(replay_close(replay));
    return buffer_take_string(&text);
}

static void test_records_become_a_path(void **state)
{
    const struct capture_request request = {.mode = MODE_TRACE};
    const struct binaries_options options = {0};
    AUTO(session_deinit)
    struct session session = {.request = &request,
                              .recording = recording_create(),
                              .binaries = binaries_create(&options)};
    session.tracker = tracker_create(session.recording, session.binaries, false);
    struct tracked_thread *thread =
        tracker_thread(session.tracker, (uint32_t)getpid(), (uint32_t)getpid(), 1);
    thread->process->isa = ISA_X86_64;
    struct trace_session trace;
    trace_session_init(&trace, &session);
    AUTO(bts_path_deinit)
    struct bts_path path = {
        &trace, trace_builder_create(session.recording, &(struct trace_sink_options){0})};

    static const uint64_t records[][2] = {
        {10, 0}, {KERNEL, 0}, {5, 12}, {13, 10}, {10, 0},
        {1, 5},  {5, 12},     {10, 0}, /* no way leads here from 12: a signal hid the rest */
        {1, 5},
    };
    for (size_t i = 0; i < COUNT_OF(records); i++)
        feed(&path, thread, records[i][0], records[i][1]);
    bts_path_finish(&path, 9);
    assert_ok(trace_builder_finish(path.builder));
    trace_builder_destroy(path.builder);

    AUTO_FREE char *text = describe(session.recording);
    assert_string_equal(text, "g10> 0 3 k5> 12> 10> 0> 5> g10> 0> ");
    assert_int_equal(recording_counter(session.recording, COUNTER_BRANCHES), 8);
    assert_int_equal(recording_counter(session.recording, COUNTER_INSTRUCTIONS), 14);
    assert_int_equal(recording_counter(session.recording, COUNTER_PATH_BREAKS), 1);
}

enum {
    SHELL = 7,
    CHILD = 8,
    OLD_CODE = 0x1000,
    SHARED_CODE = 0x2000, /* both programs have code here; the old one's is reached at +1 */
    NEW_CODE = 0x3000
};

static void note_record(void *text, const struct perf_event_header *record)
{
    static const char *const names[] = {[PERF_RECORD_COMM] = "exec",
                                        [PERF_RECORD_MMAP2] = "map",
                                        [PERF_RECORD_FORK] = "fork",
                                        [PERF_RECORD_EXIT] = "exit"};
    struct bts_record branch;
    if (record->type == PERF_RECORD_SAMPLE && bts_parse(record, &branch))
        buffer_printf(text, "%x ", (unsigned)branch.from);
    else
        buffer_printf(text, "%s ", names[record->type]);
}

static bool follows_old_code(void *text, const struct bts_record *branch)
{
    return branch->from == SHARED_CODE + 1;
}

static void give(struct bts_order *order, uint32_t type, uint32_t pid, uint64_t number)
{
    uint64_t task = map_key(pid, pid), words[16] = {0, task};
    struct perf_event_header header = {type, PERF_RECORD_MISC_COMM_EXEC, sizeof(words)};
    memcpy(words, &header, sizeof(header));
    words[12] = task; /* the trailer */
    if (type == PERF_RECORD_SAMPLE) {
        words[1] = number;
        words[2] = task;
    } else if (type == PERF_RECORD_FORK) {
        words[1] = words[2] = map_key(pid, (uint32_t)number);
    } else if (type == PERF_RECORD_MMAP2) {
        words[2] = number;
        words[3] = 0x1000;
    }
    bts_order_take(order, (const void *)words);
}

static void test_branches_from_before_an_exec_come_before_it(void **state)
{
    static const uint32_t records[][3] = {
        {PERF_RECORD_COMM, SHELL},
        {PERF_RECORD_MMAP2, SHELL, SHARED_CODE},
        {PERF_RECORD_FORK, SHELL, CHILD},
        {PERF_RECORD_SAMPLE, CHILD, SHARED_CODE + 8},
        {PERF_RECORD_COMM, SHELL},
        {PERF_RECORD_MMAP2, SHELL, NEW_CODE},
        {PERF_RECORD_SAMPLE, SHELL, OLD_CODE}, /* the buffer of all three programs is emptied */
        {PERF_RECORD_SAMPLE, SHELL, SHARED_CODE + 1},
        {PERF_RECORD_SAMPLE, SHELL, SHARED_CODE},
        {PERF_RECORD_SAMPLE, SHELL, NEW_CODE},
        {PERF_RECORD_COMM, SHELL},
        {PERF_RECORD_EXIT, SHELL},
        {PERF_RECORD_COMM, CHILD},
    };
    AUTO(buffer_deinit) struct buffer text = {0};
    struct bts_order order = {note_record, follows_old_code, &text};
    for (size_t i = 0; i < COUNT_OF(records); i++)
        give(&order, records[i][0], records[i][1], records[i][2]);
    bts_order_finish(&order);
    assert_string_equal(buffer_string(&text),
                        "1000 2001 exec map fork 2008 2000 exec map 3000 exec exit exec ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_records_become_a_path),
        cmocka_unit_test(test_branches_from_before_an_exec_come_before_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

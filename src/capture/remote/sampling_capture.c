/* `record --remote`: halts the target, walks each thread's stack, and lets it go on. */
#include "base/clock.h"
#include "capture/remote/backtrace.h"
#include "capture/remote/connection.h"
#include "capture/remote/loader.h"
#include <inttypes.h>

#define LIBRARY_INTERVAL NS_PER_SECOND

struct sampling {
    struct session *session;
    struct remote_target target;
    struct backtrace backtrace;
    u64_vector threads;
    uint64_t period; /* ns */
    uint64_t rounds, missed, halted;
    uint64_t next_library_scan;
};

static stack_id intern_stack(struct sampling *sampling)
{
    const struct images *images = &sampling->target.images;
    const unwind_frame_vector *frames = &sampling->backtrace.frames;
    stack_id stack = 0;
    for (size_t i = frames->count; i--;) {
        const struct unwind_frame *frame = &frames->items[i];
        location_id location = tracker_locate(images->tracker, images->process, frame->pc,
                                              frame->is_return ? LOCATION_RETURN : LOCATION_EXACT);
        stack = recording_intern_stack(sampling->session->recording, stack, location);
    }
    return stack;
}

static struct error *keep_raw_state(struct sampling *sampling, uint32_t *row)
{
    const struct arch *arch = sampling->target.images.arch;
    struct stub *stub = &sampling->target.stub;
    size_t size = sampling->session->request->raw_stack;
    AUTO(buffer_deinit) struct buffer stack = {0};
    struct raw_state raw = {
        .isa = arch->isa,
        .registers = register_file_general(&sampling->backtrace.registers, &stub->layout, arch),
        .stack = buffer_room(&stack, size),
    };
    TRY(stub_read_memory(stub, raw.registers.values[arch->stack_pointer], stack.bytes, size,
                         &raw.stack_size));
    *row = recording_add_raw(sampling->session->recording, &raw);
    return NULL;
}

static struct error *sample_thread(struct sampling *sampling, uint64_t id, uint64_t time)
{
    struct backtrace *backtrace = &sampling->backtrace;
    struct tracked_thread *thread = NULL;
    TRY(remote_target_thread(&sampling->target, id, &thread));
    if (!capture_wants_thread(sampling->session->request,
                              remote_thread_name(&sampling->target, thread)))
        return NULL;
    TRY(backtrace_walk(backtrace, id));
    if (backtrace->end == STACK_NO_CODE && time >= sampling->next_library_scan) {
        sampling->next_library_scan = time + LIBRARY_INTERVAL;
        TRY(loader_place_libraries(&sampling->target));
        TRY(backtrace_walk(backtrace, id));
    }
    struct sample sample = {
        .time = time,
        .weight = sampling->period,
        .thread = thread->id,
        .stack = intern_stack(sampling),
        .end = (uint8_t)backtrace->end,
    };
    if (sampling->session->request->raw_stack)
        TRY(keep_raw_state(sampling, &sample.raw));
    recording_add_sample(sampling->session->recording, &sample);
    return NULL;
}

static struct error *take_round(struct sampling *sampling)
{
    struct stub *stub = &sampling->target.stub;
    uint64_t time = clock_now();
    TRY(stub_halt(stub));
    if (stub_has_exited(stub))
        return NULL;
    /* A machine keeps its CPUs; a process's threads, and the tasks that a probe finds, change. */
    if (!sampling->rounds || !stub->features.is_qemu)
        TRY(stub_list_threads(stub, &sampling->threads));
    vector_for_each(thread, &sampling->threads)
        TRY(sample_thread(sampling, *thread, time));
    TRY(stub_continue(stub));
    sampling->rounds++;
    sampling->halted += clock_now() - time;
    return NULL;
}

static struct error *tick(struct sampling *sampling)
{
    struct recording *recording = sampling->session->recording;
    recording_set_counter(recording, COUNTER_ROUNDS, sampling->rounds);
    recording_set_counter(recording, COUNTER_MISSED_ROUNDS, sampling->missed);
    recording_set_counter(recording, COUNTER_HALTED, sampling->halted);
    return session_tick(sampling->session);
}

static bool is_over(const struct sampling *sampling)
{
    const struct stub *stub = &sampling->target.stub;
    uint64_t wanted = sampling->session->request->rounds;
    return stub_has_exited(stub) || stub->stop.kind == STOP_EXEC ||
           session_should_stop(sampling->session) || (wanted && sampling->rounds >= wanted);
}

/* Lets the target run until a time, through any stops of its own, as for signals. */
static struct error *run_until(struct sampling *sampling, uint64_t time)
{
    struct stub *stub = &sampling->target.stub;
    while (!is_over(sampling) && clock_now() < time) {
        if (!stub->running)
            TRY(stub_continue(stub));
        TRY(tick(sampling));
        TRY(stub_wait(stub, MIN(time, clock_now() + 50 * NS_PER_MS)));
    }
    return NULL;
}

static struct error *sample(struct sampling *sampling)
{
    uint64_t due = clock_now();
    uint64_t resumed = due;
    uint64_t round_time = 0;
    while (!is_over(sampling)) {
        /* The target gets at least half of the time, however slow its stub. And each round comes
         * at a random point of its period, so as not to fall into step with a timer's. */
        due += sampling->period;
        for (; due + sampling->period < resumed + round_time; due += sampling->period)
            sampling->missed++;
        uint64_t time = due - hash_number(due) % sampling->period;
        TRY(run_until(sampling, MAX(time, resumed + round_time)));
        if (is_over(sampling))
            break;
        uint64_t before = sampling->halted;
        TRY(take_round(sampling));
        round_time = MIN(sampling->halted - before, NS_PER_SECOND);
        resumed = clock_now();
    }
    return NULL;
}

static void add_notes(const struct sampling *sampling)
{
    struct recording *recording = sampling->session->recording;
    if (sampling->target.stub.stop.kind == STOP_EXEC)
        recording_add_note(recording, "the recording ends where the process began another program");
    if (sampling->missed > sampling->rounds / 10)
        recording_add_note(recording,
                           "the stub was too slow for %" PRIu64 " Hz: %" PRIu64 " of %" PRIu64
                           " rounds were left out",
                           sampling->session->request->frequency, sampling->missed,
                           sampling->missed + sampling->rounds);
}

static struct error *record(struct sampling *sampling)
{
    struct session *session = sampling->session;
    TRY(remote_target_open(&sampling->target, session));
    if (remote_target_is_qemu_user(&sampling->target))
        return error_remedy(error_create("QEMU's user mode cannot halt a program to sample it"),
                            "add --trace, or trace it at full speed with --qemu");
    recording_add_event(session->recording, "wall-clock", "nanoseconds",
                        session->request->frequency, 0);
    TRY(session_begin(session));
    struct error *error = sample(sampling);
    add_notes(sampling);
    return error_first(error, tick(sampling));
}

static struct error *run(struct session *session)
{
    struct sampling sampling = {
        .session = session,
        .period = MAX(NS_PER_SECOND / MAX(session->request->frequency, 1), 1),
    };
    backtrace_init(&sampling.backtrace, &sampling.target);
    struct error *error = remote_target_close(&sampling.target, record(&sampling));
    backtrace_deinit(&sampling.backtrace);
    vector_deinit(&sampling.threads);
    return error;
}

static bool accepts(const struct capture_request *request)
{
    return request->target == TARGET_REMOTE && request->mode != MODE_TRACE;
}

static const struct capture remote_sampling_capture = {"remote sampling", accepts, run};
REGISTRY_ADD(capture, remote_sampling_capture);

/* tprof: the bare program counters of the whole machine, while a command runs. */
#include "base/destination.h"
#include "base/file.h"
#include "capture/cpu/cpu.h"
#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    FREQUENCY = 999,
    ROWS_KEPT = 200000, /* of a recording that nothing reads */
    EXIT_RECORDER_FAILED = 125,
};

/* A buffer is what one tick has gathered. */
struct collector {
    struct session_observer observer; /* first, so that callbacks can find the rest */
    struct destination file;
    int output;
    const char *output_name;
    VECTOR(uintptr_t) buffer;
    uint64_t samples, overflows, buffers, empty_buffers, dropped_buffers, dropped_samples;
};

static void take_sample(void *context, struct tracked_thread *thread, struct sample *sample,
                        const struct perf_sample *source)
{
    struct collector *collector = context;
    vector_push(&collector->buffer, (uintptr_t)source->ip);
}

static void count_losses(struct collector *collector, struct recording *recording)
{
    uint64_t dropped = recording_counter(recording, COUNTER_LOST_IN_QUEUE);
    collector->overflows += recording_counter(recording, COUNTER_LOST) - dropped;
    collector->dropped_samples += dropped;
    collector->dropped_buffers += dropped > 0;
    recording_set_counter(recording, COUNTER_LOST, 0);
    recording_set_counter(recording, COUNTER_LOST_IN_QUEUE, 0);
}

static struct error *write_buffer(struct session_observer *observer, struct session *session)
{
    struct collector *collector = (struct collector *)observer;
    struct recording *recording = session->recording;
    size_t count = collector->buffer.count;
    collector->buffer.count = 0;
    collector->samples += count;
    ++*(count ? &collector->buffers : &collector->empty_buffers);
    count_losses(collector, recording);
    if (recording->stacks.count + recording->mappings.count > ROWS_KEPT)
        tracker_restart(session->tracker, recording->info.end_time);
    TRY(destination_commit(&collector->file, false));
    return destination_explain(file_write_all(collector->output, collector->output_name,
                                              collector->buffer.items, count * sizeof(uintptr_t)));
}

static struct error *capture_samples(struct session *session)
{
    struct perf_listener listener = {.sample = take_sample, .context = session->observer};
    return cpu_run(session, &listener, false);
}

/* With -c the samples go to standard output, and the command writes to standard error. */
static struct error *open_output(struct collector *collector, const struct invocation *invocation)
{
    if (!option_given(invocation, "stdout")) {
        collector->output_name = option_text(invocation, "output", "tprof.out");
        TRY(destination_init(&collector->file, collector->output_name, 0600));
        collector->output = collector->file.descriptor;
        return NULL;
    }
    if (option_given(invocation, "output"))
        return error_usage("-c and -o contradict each other");
    collector->output_name = "standard output";
    collector->output = collector->file.descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (collector->output < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return error_errno(errno, "cannot use standard output");
    return NULL;
}

static void print_statistics(const struct collector *collector)
{
    fprintf(stderr,
            "\ntprof statistics:\n\tsample %" PRIu64 "\n\toverflow %" PRIu64 "\n\tbuf %" PRIu64
            "\n\temptybuf %" PRIu64 "\n\tdropbuf %" PRIu64 "\n\tdropbuf_sample %" PRIu64 "\n",
            collector->samples, collector->overflows, collector->buffers, collector->empty_buffers,
            collector->dropped_buffers, collector->dropped_samples);
}

static struct error *collect(struct collector *collector, struct invocation *invocation)
{
    TRY(open_output(collector, invocation));
    TRY(perf_check_allowed());
    bool everything = perf_can_sample_machine();
    if (!everything)
        progress_notice(invocation->progress, "sampling only the command: the whole machine needs "
                                              "more privilege; see footfall doctor");
    struct capture_request request = {.mode = MODE_CPU,
                                      .target = everything ? TARGET_MACHINE : TARGET_COMMAND,
                                      .command = invocation->operands,
                                      .frequency = FREQUENCY};
    static const struct capture capture = {"tprof", .run = capture_samples};
    AUTO(session_deinit)
    struct session session = {.request = &request,
                              .capture = &capture,
                              .progress = invocation->progress,
                              .observer = &collector->observer};
    TRY(session_run(&session));
    print_statistics(collector);
    invocation->exit_code = launch_exit_code(&session.command);
    return NULL;
}

static struct error *run_tprof(struct invocation *invocation)
{
    if (!invocation->operand_count)
        return error_usage("tprof needs a command to run");
    struct collector collector = {.observer.tick = write_buffer, .file.descriptor = -1};
    struct error *error = collect(&collector, invocation);
    destination_deinit(&collector.file);
    vector_deinit(&collector.buffer);
    return error;
}

static const struct option_spec options[] = {
    {"stdout", 'c', OPTION_FLAG, NULL, "Write to standard output."},
    {"output", 'o', OPTION_PATH, "FILE", "Default tprof.out."},
    {0},
};

static const struct command tprof_command = {
    .name = "tprof",
    .section = SECTION_REPLACED,
    .summary = "Sample the whole machine's program counters while a command runs",
    .usage = "[-c] [-o FILE] COMMAND...",
    .description = "Writes bare program counters, for tpfmt and tpann. Where the whole machine may "
                   "not be sampled, it samples the command. Exits with the command's status.",
    .groups = {{"Options", options}},
    .examples = {{"sudo tprof sleep 1 && sudo tpfmt <tprof.out", "Where is the kernel busy?"}},
    .takes_command = true,
    .failure_exit_code = EXIT_RECORDER_FAILED,
    .run = run_tprof,
};
REGISTRY_ADD(command, tprof_command);

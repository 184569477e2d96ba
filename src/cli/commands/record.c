#include "base/destination.h"
#include "base/memory.h"
#include "base/text.h"
#include "capture/repeatable.h"
#include "capture/session.h"
#include "capture/signals.h"
#include "cli/capture_options.h"
#include "cli/console.h"
#include "cli/continuous.h"
#include "cli/outputs.h"
#include "cli/size.h"
#include "cli/supervisor.h"
#include "cli/viewing.h"
#include "formats/exporter.h"
#include "formats/open.h"
#include "view/text/summary.h"
#include <string.h>

enum {
    EXIT_RECORDER_FAILED = 125
};

/* --deep-stacks is suggested once it would mend this share of the stacks. */
#define DEEP_STACKS_WORTH_PERCENT 0.1

static const struct option_spec output_options[] = {
    {"output", 'o', OPTION_PATH, "FILE",
     "Default footfall.rec. An existing file becomes FILE.old, unless nothing is recorded."},
    {"export", 0, OPTION_PATH, "FILE", "Also export, in the format that the extension names."},
    {"max-size", 0, OPTION_TEXT, "SIZE",
     "Stop when the file reaches this size, such as 500M. With --every or --push, delete the "
     "oldest files beyond it instead; default 1G."},
    {"kill", 0, OPTION_FLAG, NULL,
     "End the command when a limit ends the recording: SIGTERM, then SIGKILL."},
    {"quiet", 'q', OPTION_FLAG, NULL, "No progress line and no summary."},
    {0},
};

struct reporter {
    struct session_observer observer; /* first, so that the callback can find the rest */
    const struct invocation *invocation;
};

static const char *next_view(const struct recording *recording)
{
    if (recording->trace.timed_functions.count > 1)
        return "latency --explain";
    if (recording->info.flags & RECORDING_TAIL_ONLY)
        return "branches --tail 20";
    return recording->info.mode == MODE_WALL ? "waits" : "report";
}

static void print_summary(const struct session *session)
{
    struct recording *recording = session->recording;
    console_stop_drawing(session->progress);
    struct output output = {.file = stderr, .colour = output_wants_colour(STDERR_FILENO)};
    summary_print(&output, recording, session->path, writer_size(session->writer));
    const uint64_t *by_end = recording->totals.by_end;
    if (session->request->mode == MODE_CPU && !session->request->deep_stacks &&
        session->request->target != TARGET_REMOTE &&
        percent_of(by_end[STACK_COPY_ENDED] + by_end[STACK_OTHER_STACK],
                   recording->totals.samples) >= DEEP_STACKS_WORTH_PERCENT)
        fputs("hint: --deep-stacks completes the stacks that the kernel cannot copy whole\n",
              stderr);

    AUTO(buffer_deinit) struct buffer next = {0};
    buffer_printf(&next, "next: footfall %s", next_view(recording));
    if (strcmp(session->path, DEFAULT_RECORDING) != 0) {
        buffer_append_byte(&next, ' ');
        text_append_shell_word(&next, session->path);
    }
    text_print_visible(stderr, buffer_string(&next));
    putc('\n', stderr);
}

/* From the file, since the samples left memory as they were written. */
static struct error *export_recording(const struct session *session, const char *path)
{
    const struct exporter *exporter;
    TRY(exporter_find(NULL, path, &exporter));
    struct open_options options = {&session->request->images, session->binaries, session->progress};
    AUTO(recording_cleanup) struct recording *recording = NULL;
    TRY(formats_open(session->path, &options, &recording));
    const struct filter everything = {0};
    const struct source_options own_sources = {0};
    struct subject subject = {.name = session->path,
                              .recording = recording,
                              .filter = &everything,
                              .binaries = session->binaries,
                              .sources = &own_sources,
                              .progress = session->progress};
    return exporter_run(exporter, (struct export_request){.subject = &subject}, path);
}

static struct error *on_finished(struct session_observer *observer, struct session *session)
{
    const struct invocation *invocation = ((struct reporter *)observer)->invocation;
    if (signals_supervisor_is_gone())
        return NULL;
    if (!option_given(invocation, "quiet"))
        print_summary(session);
    AUTO(vector_deinit) string_vector exports = {0};
    option_all(invocation, "export", &exports);
    vector_for_each(path, &exports)
        TRY(export_recording(session, *path));
    return NULL;
}

static struct error *check_outputs(const struct invocation *invocation,
                                   const struct session *session)
{
    const char *path = session->path;
    if (strcmp(path, "-") == 0)
        return error_usage("-o cannot be standard output, which belongs to the target");
    AUTO(vector_deinit) string_vector exports = {0};
    option_all(invocation, "export", &exports);
    const struct exporter *exporter;
    AUTO_FREE char *resolved = realpath(path, NULL);
    AUTO_FREE char *old = string_format("%s.old", resolved ?: path);
    vector_for_each(export, &exports) {
        TRY(exporter_find(NULL, *export, &exporter));
        TRY(destination_check(*export, path, "the recording"));
        TRY(destination_check(*export, old, "the earlier recording"));
    }
    vector_for_each(pid, &session->request->pids) {
        AUTO_FREE char *program = string_format("/proc/%u/exe", *pid);
        TRY(destination_check(path, program, "which is the recorded program"));
    }
    return resolved && option_given(invocation, "output") ? outputs_check_one(invocation, old)
                                                          : NULL;
}

/* The options that `top` does not share. */
static struct error *parse_own_options(const struct invocation *invocation,
                                       struct capture_request *request)
{
    bool is_continuous = option_given(invocation, "every") || option_given(invocation, "push");
    if (option_given(invocation, "max-size"))
        TRY(size_parse("--max-size", option_text(invocation, "max-size", ""), &request->max_size));
    request->kill = option_given(invocation, "kill");
    if (request->kill && !request->command)
        return error_usage("--kill is only for a command that footfall starts");
    if (request->kill && !request->duration && !request->rounds && !request->stop_symbol &&
        !option_given(invocation, "trigger") && (!request->max_size || is_continuous))
        return error_usage("--kill needs a limit to end the recording, such as -d");
    if (request->repeatable && !request->start_symbol && !option_given(invocation, "inside"))
        request->start_symbol = repeatable_choose_start(request->command[0]);
    return NULL;
}

static struct error *run_record(struct invocation *invocation)
{
    AUTO(capture_request_deinit) struct capture_request request = {0};
    TRY(capture_request_parse(invocation, &request));
    TRY(parse_own_options(invocation, &request));
    struct reporter reporter = {.observer.finished = on_finished, .invocation = invocation};
    AUTO(session_deinit)
    struct session session = {.request = &request,
                              .path = option_text(invocation, "output", DEFAULT_RECORDING),
                              .progress = invocation->progress,
                              .observer = &reporter.observer};
    TRY(check_outputs(invocation, &session));
    TRY(supervisor_start());
    if (option_given(invocation, "quiet"))
        console_stop_drawing(invocation->progress);
    AUTO(continuous_cleanup) struct continuous *continuous = NULL;
    TRY(continuous_attach(invocation, &session, &continuous));
    struct error *error = session_run(&session);
    if (continuous && session.begun && !option_given(invocation, "quiet") &&
        !signals_supervisor_is_gone()) {
        console_stop_drawing(invocation->progress);
        continuous_print_summary(continuous, stderr);
    }
    invocation->exit_code = launch_exit_code(&session.command);
    return error;
}

static const struct command record_command = {
    .name = "record",
    .section = SECTION_RECORD,
    .summary = "Sample or trace a command, a process, the machine or firmware",
    .usage = "[--cpu|--wall|--trace] [OPTION...] [TARGET] [[--] COMMAND...]",
    .description =
        "Records a command with its threads and children, or another target. With -p, --cgroup or "
        "-a, a command only sets how long to record. Without --kill, a command runs to its own "
        "end, also "
        "when recording stops early. Ctrl-C stops and saves, and so does a disk that is nearly "
        "full.\n\n"
        "Exits with the command's status; 125 for a failure of footfall's own, 126 if the command "
        "cannot be run and 127 if it is not found.",
    .groups = {{"Mode", mode_options},
               {"Target", target_options},
               {"Output", output_options},
               {"Sampling", sampling_options},
               {"Tracing", tracing_options},
               {"Continuous profiling", continuous_options}},
    .examples = {{"footfall record -- make -j4", "Where does the CPU time of a build go?"},
                 {"footfall record --wall -p 1234 -d 10", "Where do a server's threads wait?"},
                 {"footfall record --trace --last 1000 -- ./crashes", "How did it come to crash?"},
                 {"footfall record --export flame.svg -- ./program", "Also draw a flame graph."},
                 {"footfall record --remote :3333 --image app.elf -d 5", "Sample firmware."}},
    .takes_command = true,
    .failure_exit_code = EXIT_RECORDER_FAILED,
    .run = run_record,
};
REGISTRY_ADD(command, record_command);

/* gsp-trace: the address of each instruction that a target runs, as text. */
#include "capture/remote/step/stepping_capture.h"
#include "cli/command.h"
#include "cli/compat/gsp_files.h"
#include "cli/supervisor.h"
#include <errno.h>
#include <inttypes.h>
#include <signal.h>

static const struct option_spec options[] = {
    {"image", 'i', OPTION_PATH, "ELF", "The program; ELF@ADDRESS if it was moved. Repeatable."},
    {"output", 'o', OPTION_PATH, "FILE", "Default standard output."},
    {"gdbserver", 'g', OPTION_TEXT, "ADDRESS", "The stub. Default localhost:1234."},
    {"start", 's', OPTION_TEXT, "SYMBOL", "Default the image's entry."},
    {"stop", 'S', OPTION_TEXT, "SYMBOL", "Default never. The target is left running."},
    {"continue", 'c', OPTION_FLAG, NULL,
     "Let QEMU run to the start, without `cont` in its monitor."},
    {0},
};

struct gsp_trace {
    struct session session; /* first, so that the capture can find the rest */
    struct stepping_options stepping;
    struct gsp_output output;
    bool has_begun;
    struct error *write_error;
};

static void print_address(void *context, uint64_t address)
{
    struct gsp_trace *trace = context;
    if (trace->write_error)
        return;
    /* An old trace stays until there is a new one, which is then kept however it ends. */
    if (!trace->has_begun)
        trace->write_error = gsp_output_commit(&trace->output);
    trace->has_begun = true;
    if (!trace->write_error && fprintf(trace->output.file, "%016" PRIx64 "\n", address) < 0)
        trace->write_error = gsp_output_flush(&trace->output);
    if (trace->write_error)
        session_request_stop(&trace->session);
}

static struct error *capture_addresses(struct session *session)
{
    return stepping_capture_run(session, &((struct gsp_trace *)session)->stepping);
}

static const struct capture address_capture = {.name = "gsp-trace", .run = capture_addresses};

static struct error *trace_to(struct gsp_trace *trace, const char *path)
{
    signal(SIGPIPE, SIG_IGN); /* after `| head`, the target must still be let go */
    TRY(gsp_output_open(&trace->output, path));
    struct error *error = session_run(&trace->session);
    if (!trace->write_error)
        trace->write_error = gsp_output_flush(&trace->output);
    if (trace->write_error && trace->write_error->number == EPIPE) {
        error_discard(TAKE(trace->write_error));
        clearerr(trace->output.file);
    }
    const struct recording *recording = trace->session.recording;
    for (size_t i = 0; !error && i < recording->notes.count; i++)
        progress_notice(trace->session.progress, "%s",
                        recording_string(recording, recording->notes.items[i].text));
    return error_first(error, TAKE(trace->write_error));
}

static struct error *run_gsp_trace(struct invocation *invocation)
{
    if (invocation->operand_count || !option_given(invocation, "image"))
        return error_usage("name the program with -i ELF");
    TRY(supervisor_start());
    struct capture_request request = {
        .mode = MODE_TRACE,
        .target = TARGET_REMOTE,
        .remote = option_text(invocation, "gdbserver", "localhost:1234"),
        .start_symbol = option_text(invocation, "start", NULL),
        .stop_symbol = option_text(invocation, "stop", NULL),
        .counts = true, /* the recording is not kept, so it should not grow */
    };
    option_all(invocation, "image", &request.images);
    struct gsp_trace trace = {
        .session = {.request = &request,
                    .capture = &address_capture,
                    .progress = invocation->progress},
        .stepping = {true, !option_given(invocation, "continue"), print_address, &trace},
    };
    struct error *error = trace_to(&trace, option_text(invocation, "output", "-"));
    gsp_output_close(&trace.output);
    session_deinit(&trace.session);
    vector_deinit(&request.images);
    return error;
}

static const struct command gsp_trace_command = {
    .name = "gsp-trace",
    .section = SECTION_REPLACED,
    .summary = "Print the address of each instruction, through a GDB stub",
    .usage = "[-hc] -i ELF [-o FILE] [-g ADDRESS] [-s SYMBOL] [-S SYMBOL]",
    .description = "Writes an address a line, up to and including the stop symbol's first "
                   "instruction. Every view opens the result, given --image. `footfall record "
                   "--trace --remote` also keeps the code and the CPUs apart, and `--qemu` is "
                   "thousands of times as fast.",
    .groups = {{"Options", options}},
    .examples = {{"gsp-trace -c -i os.elf -s main -S panic -o os.trace",
                  "From a QEMU started with -S -s."}},
    .help_exit_code = GSP_HELP_EXIT_CODE,
    .run = run_gsp_trace,
};
REGISTRY_ADD(command, gsp_trace_command);

#include "view/text/gdbpmp.h"
#include "base/clock.h"
#include "base/file.h"
#include "capture/process/procfs.h"
#include "capture/session.h"
#include "cli/console.h"
#include "cli/options.h"
#include "cli/supervisor.h"
#include "cli/viewing.h"
#include "formats/open.h"
#include <inttypes.h>
#include <sys/ioctl.h>

#define DEFAULT_SLEEP 0.01
#define DEFAULT_THRESHOLD 0.1
#define SHORTEST_SLEEP (100 * NS_PER_US)

enum {
    DEFAULT_SAMPLES = 1000,
    DEFAULT_WIDTH = 80
};

static const struct option_spec options[] = {
    {"input", 'i', OPTION_PATH, "FILE",
     "Show a saved file: gdbpmp's own, or any that footfall reads."},
    {"pid", 'p', OPTION_NUMBER, "PID", "Sample this process.", 1, INT32_MAX},
    {"sleep", 's', OPTION_DECIMAL, "SECONDS", "The time between samples. Default 0.01."},
    {"samples", 'n', OPTION_NUMBER, "SAMPLES", "How many to take of each thread. Default 1000.", 1},
    {"match", 'm', OPTION_TEXT, "LIST",
     "Only threads whose name contains one of these, parted by commas."},
    {"exclude", 'x', OPTION_TEXT, "LIST", "Not threads whose name contains one of these."},
    {"output", 'o', OPTION_PATH, "FILE", "Save a footfall recording, and print no trees."},
    {"threshold", 't', OPTION_DECIMAL, "PERCENT",
     "Do not expand calls below this share. Default 0.1."},
    {"invert", 'v', OPTION_FLAG, NULL, "Start from the leaves and show their callers."},
    {"max_width", 'w', OPTION_NUMBER, "N", "The width for -r. Default: the terminal's, or 80.", 1,
     INT32_MAX},
    {"truncate", 'r', OPTION_FLAG, NULL, "Cut lines to the width."},
    {"gdb_path", 'g', OPTION_PATH, "GDB", "Accepted, and not needed."},
    {"detach", 'd', OPTION_FLAG, NULL, "Accepted, and not needed."},
    {"thread-numbers", 0, OPTION_PATH, "FILE",
     "Number threads by this file's lines of `TID NUMBER`, as the GDB command does."},
    {0},
};

struct dots {
    struct session_observer observer; /* first, so that the callback can find the rest */
    uint64_t period, wanted, printed;
};

static size_t line_width(const struct invocation *invocation)
{
    struct winsize terminal = {0};
    if (!option_given(invocation, "truncate"))
        return 0;
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal);
    return option_number(invocation, "max_width",
                         terminal.ws_col ? terminal.ws_col : DEFAULT_WIDTH);
}

static struct error *print_trees(struct invocation *invocation, const char *name,
                                 struct recording *recording)
{
    struct filter filter = {.threads = option_text(invocation, "match", NULL),
                            .exclude_threads = option_text(invocation, "exclude", NULL)};
    struct subject subject = {
        .name = name, .recording = recording, .filter = &filter, .progress = invocation->progress};
    struct gdbpmp_layout layout = {option_decimal(invocation, "threshold", DEFAULT_THRESHOLD),
                                   option_given(invocation, "invert"), line_width(invocation)};
    return gdbpmp_print(stdout, &subject, &layout);
}

static struct error *show_file(struct invocation *invocation)
{
    char *path = (char *)option_text(invocation, "input", NULL);
    AUTO(viewing_close) struct opened_subject opened = {0};
    TRY(viewing_open(invocation, &path, 1, &opened));
    TRY(print_trees(invocation, path, opened.subject.recording));
    if (!(opened.subject.recording->info.flags & RECORDING_IMPORTED))
        viewing_tell_caveats(&opened.subject);
    return viewing_end_output(&(struct output){.file = stdout});
}

static struct error *print_dots(struct session_observer *observer, struct session *session)
{
    struct dots *dots = (struct dots *)observer;
    const struct recording_info *info = &session->recording->info;
    if (!dots->printed)
        printf("Attaching to process %u...Done.\nGathering Samples",
               session->request->pids.items[0]);
    uint64_t taken = (info->end_time - info->start_time + dots->period / 2) / dots->period;
    /* The last period counts however little of it has passed, if it has had its round. */
    taken = MAX(taken, recording_counter(session->recording, COUNTER_ROUNDS) +
                           recording_counter(session->recording, COUNTER_MISSED_ROUNDS));
    for (; dots->printed < MAX(MIN(taken, dots->wanted), 1); dots->printed++)
        putchar('.');
    if (session->finished)
        printf("\nProfiling complete with %" PRIu64 " samples.\n", MIN(taken, dots->wanted));
    fflush(stdout);
    return NULL;
}

/* Read at the end, since GDB adds to the file as threads begin. */
static struct error *number_threads(struct recording *recording, const char *path)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    AUTO(vector_deinit) u32_vector pairs = {0};
    AUTO(map_deinit) struct map numbers = {0};
    TRY(file_read(path, 64 << 20, &text));
    procfs_parse_numbers(buffer_string(&text), &pairs);
    for (size_t i = 1; i < pairs.count; i += 2)
        map_at(&numbers, pairs.items[i - 1])->value = pairs.items[i];
    vector_for_each(thread, &recording->threads)
        thread->number = (uint32_t)map_value(&numbers, thread->tid);
    return NULL;
}

static struct error *sample_process(struct invocation *invocation)
{
    const char *output = option_text(invocation, "output", NULL);
    const char *numbers = option_text(invocation, "thread-numbers", NULL);
    uint32_t pid = (uint32_t)option_number(invocation, "pid", 0);
    uint64_t period = MAX(options_nanoseconds(option_decimal(invocation, "sleep", DEFAULT_SLEEP)),
                          SHORTEST_SLEEP);
    struct capture_request request = {
        .mode = MODE_WALL,
        .target = TARGET_PROCESSES,
        .pids = {&pid, 1, 1},
        .no_children = true,
        .rounds = option_number(invocation, "samples", DEFAULT_SAMPLES),
        .threads = option_text(invocation, "match", NULL),
        .exclude_threads = option_text(invocation, "exclude", NULL),
        .frequency = NS_PER_SECOND % period ? 0 : NS_PER_SECOND / period,
        .period = NS_PER_SECOND % period ? period : 0,
    };
    struct dots dots = {{print_dots, print_dots}, period, request.rounds};
    AUTO(session_deinit)
    struct session session = {.request = &request,
                              .path = numbers ? NULL : output,
                              .progress = invocation->progress,
                              .observer = &dots.observer};
    console_stop_drawing(invocation->progress);
    TRY(supervisor_start());
    TRY(session_run(&session));
    if (numbers)
        TRY(number_threads(session.recording, numbers));
    if (numbers && output)
        TRY(writer_save(session.recording, output));
    if (!output)
        TRY(print_trees(invocation, "the profile", session.recording));
    return viewing_end_output(&(struct output){.file = stdout});
}

static struct error *run_gdbpmp(struct invocation *invocation)
{
    if (invocation->operand_count)
        return error_usage("unexpected argument %s", invocation->operands[0]);
    if (option_given(invocation, "input") == option_given(invocation, "pid"))
        return error_usage("give either -i FILE or -p PID");
    return option_given(invocation, "input") ? show_file(invocation) : sample_process(invocation);
}

static const struct command gdbpmp_command = {
    .name = "gdbpmp",
    .section = SECTION_REPLACED,
    .summary = "A wall-clock call tree for each thread, as gdbpmp prints it",
    .usage = "(-i FILE | -p PID) [OPTION...]",
    .description =
        "Samples every thread of a process, as `footfall record --wall` does and so "
        "without stopping it, unless perf_event is denied. Ctrl-C ends the sampling early.\n\n"
        "For the same command inside GDB, source share/footfall/gdbpmp.py from where "
        "footfall is installed.",
    .groups = {{"Options", options}},
    .examples = {{"gdbpmp -p 1234 -n 100 -m worker", "Where are the workers during one second?"},
                 {"gdbpmp -p 1234 -o server.data", "Save ten seconds."},
                 {"gdbpmp -i server.data -t 1", "Show them."}},
    .run = run_gdbpmp,
};
REGISTRY_ADD(command, gdbpmp_command);

#include "cli/capture_options.h"

#include "cli/duration.h"
#include "cli/options.h"

enum {
    CPU_FREQUENCY = 999,
    WALL_FREQUENCY = 100,
    HIGHEST_FREQUENCY = 1000000
};
enum {
    LARGEST_STACK_COPY = 65528
};

const struct option_spec mode_options[] = {
    {"cpu", 0, OPTION_FLAG, NULL, "Sample CPU time. The default."},
    {"wall", 0, OPTION_FLAG, NULL, "Sample each thread's time, waiting included."},
    {0},
};

const struct option_spec target_options[] = {
    {"pid", 'p', OPTION_TEXT, "PID[,PID...]",
     "Running processes and their descendants, which are left running."},
    {"no-children", 0, OPTION_FLAG, NULL, "Leave out the descendants of the command or of -p."},
    {"cgroup", 0, OPTION_PATH, "PATH", "The processes of a cgroup."},
    {"all", 'a', OPTION_FLAG, NULL, "The whole machine."},
    {"remote", 0, OPTION_TEXT, "ADDRESS",
     "A GDB stub: HOST:PORT, [IPV6]:PORT, :PORT, a UNIX socket, unix://PATH, a serial device or "
     "stdio:COMMAND."},
    {"no-halt", 0, OPTION_FLAG, NULL,
     "With --remote: sample a Cortex-M without halting it. This gives no stacks."},
    {"image", 0, OPTION_PATH, "ELF[@ADDRESS]",
     "The code of a remote or QEMU target, and where it was loaded if it moved. Repeatable."},
    {0},
};

const struct option_spec sampling_options[] = {
    {"frequency", 'F', OPTION_NUMBER, "HZ",
     "Samples a second. Default 999, or 100 for --wall and --remote.", 1, HIGHEST_FREQUENCY},
    {"duration", 'd', OPTION_DECIMAL, "SECONDS", "Stop after this long."},
    {"rounds", 'n', OPTION_NUMBER, "ROUNDS", "Stop after this many sampling rounds.", 1},
    {"event", 'e', OPTION_TEXT, "EVENT",
     "A perf event; repeat for more. Default cycles, else cpu-clock."},
    {"period", 'c', OPTION_NUMBER, "PERIOD", "Sample once in this many events.", 1, INT64_MAX},
    {"deep-stacks", 0, OPTION_FLAG, NULL,
     "Briefly stop a thread whose stack the kernel cannot copy whole."},
    {"wakers", 0, OPTION_FLAG, NULL,
     "With --wall, as root: also record which thread ended each wait, and from which code."},
    {"stacks", 'g', OPTION_FLAG, NULL, "Does nothing: stacks are always on."},
    {"call-graph", 0, OPTION_TEXT, "METHOD", "Does nothing either, whatever the method."},
    {"raw-stack", 0, OPTION_NUMBER, "BYTES",
     "Keep each sample's registers and this much of its stack, which may hold secrets.", 0,
     LARGEST_STACK_COPY},
    {"threads", 0, OPTION_TEXT, "LIST", "Only threads whose names contain one of these."},
    {"exclude-threads", 0, OPTION_TEXT, "LIST", "Not these threads. Exclusion wins."},
    {0},
};

const struct option_spec tracing_options[] = {
    {"trace", 0, OPTION_FLAG, NULL, "Record every branch."},
    {"qemu", 0, OPTION_FLAG, NULL, "COMMAND is QEMU: trace its guest. Implies --trace."},
    {"start", 0, OPTION_TEXT, "SYMBOL", "Trace from this function's first instruction."},
    {"stop", 0, OPTION_TEXT, "SYMBOL", "Trace up to this function's first instruction."},
    {"inside", 0, OPTION_TEXT, "SYMBOL",
     "Trace only this function and what it calls, each time that it runs. Repeatable."},
    {"timed", 0, OPTION_TEXT, "SYMBOL",
     "Time each call of this function, and keep its arguments and result. A glob; repeatable."},
    {"no-arguments", 0, OPTION_FLAG, NULL, "With --timed: keep no arguments and no results."},
    {"trigger", 0, OPTION_TEXT, "DURATION",
     "With --timed: stop and save when a call has taken longer than this, such as 20ms."},
    {"counts", 0, OPTION_FLAG, NULL, "Keep only how often each edge ran."},
    {"last", 0, OPTION_NUMBER, "N", "Keep only the last N branches of each thread.", 1},
    {"repeatable", 0, OPTION_FLAG, NULL,
     "Make a count the same in every run: fixed addresses, a padded environment, and no loader."},
    {"no-cache", 0, OPTION_FLAG, NULL, "Neither read nor write saved translations."},
    {"engine", 0, OPTION_CHOICE, "translate|step|bts", "How to trace. Default translate."},
    {0},
};

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct error *at_most_one(const struct invocation *invocation, const char *const *names)
{
    const char *first = NULL;
    for (; *names; names++) {
        if (first && option_given(invocation, *names))
            return error_usage("--%s and --%s cannot go together", first, *names);
        if (option_given(invocation, *names))
            first = *names;
    }
    return NULL;
}

static struct error *only_if(const struct invocation *invocation, bool allowed,
                             const char *const *names, const char *needs)
{
    for (; *names && !allowed; names++)
        if (option_given(invocation, *names))
            return error_usage("--%s is only for %s", *names, needs);
    return NULL;
}

static struct error *parse_target(const struct invocation *invocation,
                                  struct capture_request *request)
{
    static const char *const names[] = {"pid", "cgroup", "all", "remote", "qemu", NULL};
    static const enum target_kind kinds[] = {TARGET_PROCESSES, TARGET_CGROUP, TARGET_MACHINE,
                                             TARGET_REMOTE, TARGET_QEMU};
    TRY(at_most_one(invocation, names));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (option_given(invocation, names[i]))
            request->target = kinds[i];
    request->command = invocation->operand_count ? invocation->operands : NULL;
    request->cgroup = option_text(invocation, "cgroup", NULL);
    request->remote = option_text(invocation, "remote", NULL);
    request->no_halt = option_given(invocation, "no-halt");
    option_all(invocation, "image", &request->images);
    AUTO(vector_deinit) string_vector pids = {0};
    option_all(invocation, "pid", &pids);
    TRY(options_parse_pids("-p", &pids, &request->pids));
    vector_for_each(pid, &request->pids)
        if (!*pid)
            return error_usage("0 is not a process id");

    if (request->target == TARGET_COMMAND && !request->command)
        return error_usage("nothing to record: give a command, -p, --cgroup, -a or --remote");
    if (request->target == TARGET_QEMU && !request->command)
        return error_usage("--qemu needs QEMU's command after --");
    if (request->target == TARGET_REMOTE && request->command)
        return error_usage("--remote takes no command");
    return NULL;
}

static struct error *check_combinations(const struct invocation *invocation,
                                        const struct capture_request *request)
{
    bool local = request->target != TARGET_REMOTE && request->target != TARGET_QEMU;
    bool traces = request->mode == MODE_TRACE;
    TRY(at_most_one(invocation, NAMES("cpu", "wall", "trace")));
    TRY(at_most_one(invocation, NAMES("cpu", "wall", "qemu")));
    TRY(at_most_one(invocation, NAMES("frequency", "period")));
    TRY(at_most_one(invocation, NAMES("counts", "last")));
    TRY(only_if(invocation, traces, NAMES("start", "stop", "inside", "counts", "last", "engine"),
                "--trace"));
    TRY(only_if(invocation,
                traces && request->engine == ENGINE_TRANSLATE &&
                    (request->target == TARGET_COMMAND || request->target == TARGET_PROCESSES),
                NAMES("no-cache", "timed"), "--trace with the translate engine"));
    TRY(only_if(invocation, request->timed.count, NAMES("trigger", "no-arguments"), "--timed"));
    TRY(at_most_one(invocation, NAMES("timed", "counts")));
    TRY(at_most_one(invocation, NAMES("timed", "inside")));
    TRY(only_if(invocation, traces && request->target == TARGET_COMMAND, NAMES("repeatable"),
                "--trace of a command that footfall starts"));
    TRY(only_if(invocation,
                request->target == TARGET_COMMAND || request->target == TARGET_PROCESSES,
                NAMES("no-children"), "a command and -p"));
    TRY(only_if(invocation, !traces,
                NAMES("frequency", "rounds", "raw-stack", "deep-stacks", "cgroup"),
                "--cpu and --wall"));
    TRY(only_if(invocation, request->engine == ENGINE_TRANSLATE,
                NAMES("threads", "exclude-threads"), "sampling and --engine translate"));
    TRY(only_if(invocation, request->mode == MODE_CPU, NAMES("all", "event", "period"), "--cpu"));
    TRY(only_if(invocation, local, NAMES("event", "period", "engine", "deep-stacks"),
                "processes of this machine"));
    TRY(only_if(invocation, local && request->mode == MODE_WALL, NAMES("wakers"),
                "--wall on this machine"));
    TRY(only_if(invocation, request->target == TARGET_REMOTE && request->mode == MODE_CPU,
                NAMES("no-halt"), "--remote without --wall or --trace"));
    TRY(only_if(invocation, !request->no_halt, NAMES("raw-stack", "threads", "exclude-threads"),
                "sampling that halts the target"));
    return only_if(invocation, !local, NAMES("image"), "--remote and --qemu");
}

struct error *capture_request_parse(const struct invocation *invocation,
                                    struct capture_request *request)
{
    *request = (struct capture_request){
        .duration = options_nanoseconds(option_decimal(invocation, "duration", 0)),
        .rounds = option_number(invocation, "rounds", 0),
        .threads = option_text(invocation, "threads", NULL),
        .exclude_threads = option_text(invocation, "exclude-threads", NULL),
        .period = option_number(invocation, "period", 0),
        .deep_stacks = option_given(invocation, "deep-stacks"),
        .wakers = option_given(invocation, "wakers"),
        .raw_stack = (uint32_t)option_number(invocation, "raw-stack", 0),
        .engine = (enum trace_engine)option_number(invocation, "engine", ENGINE_TRANSLATE),
        .start_symbol = option_text(invocation, "start", NULL),
        .stop_symbol = option_text(invocation, "stop", NULL),
        .no_children = option_given(invocation, "no-children"),
        .counts = option_given(invocation, "counts"),
        .repeatable = option_given(invocation, "repeatable"),
        .no_cache = option_given(invocation, "no-cache"),
        .no_arguments = option_given(invocation, "no-arguments"),
        .last = option_number(invocation, "last", 0),
    };
    if (option_given(invocation, "duration") && !request->duration)
        return error_usage("-d must be more than 0");
    if (option_given(invocation, "wall"))
        request->mode = MODE_WALL;
    if (option_given(invocation, "trace") || option_given(invocation, "qemu"))
        request->mode = MODE_TRACE;
    option_all(invocation, "event", &request->events);
    option_all(invocation, "inside", &request->inside);
    option_all(invocation, "timed", &request->timed);
    if (option_given(invocation, "trigger"))
        TRY(duration_parse("--trigger", option_text(invocation, "trigger", ""), &request->trigger));
    TRY(parse_target(invocation, request));
    bool slow = request->mode == MODE_WALL || request->target == TARGET_REMOTE;
    if (!request->period && request->mode != MODE_TRACE)
        request->frequency =
            option_number(invocation, "frequency", slow ? WALL_FREQUENCY : CPU_FREQUENCY);
    return check_combinations(invocation, request);
}

void capture_request_deinit(struct capture_request *request)
{
    vector_deinit(&request->pids);
    vector_deinit(&request->images);
    vector_deinit(&request->inside);
    vector_deinit(&request->timed);
    vector_deinit(&request->events);
}

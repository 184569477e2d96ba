/* bzsprof: each sample as it arrives, in that tool's layout. */
#include "base/text.h"
#include "capture/cpu/cpu.h"
#include "cli/command.h"
#include "recording/model/lookup.h"
#include "recording/naming/naming.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    DUMP_SIZE = 128,
    DUMP_LINE = 16,
    DEFAULT_DEPTH = 127,
    /* It runs for ever, so it forgets what it has printed once there are this many rows. */
    ROWS_KEPT = 200000,
};

/* A sample that waits for the next tick, when its frames are named. */
struct arrived_sample {
    struct perf_sample source; /* without what it points to */
    uint64_t counter;
    process_id process;
    stack_id stack;
    uint8_t dump[DUMP_SIZE];
};

struct printer {
    struct session_observer observer; /* first, so that callbacks can find the rest */
    uint64_t depth;
    struct map counters; /* CPU -> the sum of its periods */
    VECTOR(struct arrived_sample) arrivals;
};

static void take_sample(void *context, struct tracked_thread *thread, struct sample *sample,
                        const struct perf_sample *source)
{
    struct printer *printer = context;
    uint64_t counter = map_at(&printer->counters, source->origin.cpu)->value += source->period;
    struct arrived_sample *arrival =
        vector_push(&printer->arrivals,
                    (struct arrived_sample){*source, counter, thread->process->id, sample->stack});
    arrival->source.stack_size = MIN(source->stack_size, DUMP_SIZE);
    if (source->stack_size)
        memcpy(arrival->dump, source->stack, arrival->source.stack_size);
}

static void print_frame(struct recording *recording, const struct arrived_sample *arrival,
                        size_t number, location_id id)
{
    struct location location = recording->locations.items[id];
    uint64_t address =
        lookup_runtime_address(recording, arrival->process, arrival->source.origin.time, &location);
    bool has_address = location.kind != LOCATION_NAMED;
    printf("  %zu [<%016" PRIx64 ">] ", number, has_address ? address : 0);
    frame_id outermost = lookup_outermost(recording, lookup_location(recording, id));
    const struct frame *frame = &recording->frames.items[outermost];
    const struct function *function = lookup_function(recording, outermost);
    if (function->flags & FUNCTION_NO_SYMBOL) {
        puts("UNKNOWN");
        return;
    }
    text_print_visible(stdout, recording_string(recording, function->name));
    printf("+0x%" PRIx64 " ",
           has_address ? location.address - MIN(location.address, function->address) : 0);
    text_print_visible(stdout, recording_string(recording, frame->file));
    printf(":%" PRIu32 "\n", frame->line);
}

static void print_user_state(const struct arrived_sample *arrival)
{
    const struct perf_sample *source = &arrival->source;
    printf("ABI: %" PRIu64 "\n", source->abi);
    if (source->arch)
        printf("User BP: 0x%" PRIx64 "\nUser SP: 0x%" PRIx64 "\nUser IP: 0x%" PRIx64 "\n",
               source->registers.values[source->arch->frame_pointer],
               source->registers.values[source->arch->stack_pointer], source->registers.pc);
    printf("Userspace (%zu):", source->stack_size);
    for (size_t i = 0; i < source->stack_size; i++) {
        if (i % DUMP_LINE == 0)
            printf("\n  %03zx -", i);
        printf(" %02x", arrival->dump[i]);
    }
    puts("\n");
}

static void print_arrival(struct recording *recording, const struct arrived_sample *arrival,
                          uint64_t depth)
{
    const struct perf_origin *origin = &arrival->source.origin;
    const struct stack *stacks = recording->stacks.items;
    printf("P%" PRIu32 ": value %" PRIu64 ", id %" PRIu64 "\n\nsample size = %zu\nPID %d, TID %d\n",
           origin->cpu, arrival->counter, origin->id, arrival->source.size, (int)origin->pid,
           (int)origin->tid);
    size_t count = 0;
    for (stack_id stack = arrival->stack; stack && count < depth; stack = stacks[stack].caller)
        count++;
    printf("Kernel (%zu):\n", count);
    stack_id stack = arrival->stack;
    for (size_t number = 0; number < count; number++, stack = stacks[stack].caller)
        print_frame(recording, arrival, number, stacks[stack].location);
    print_user_state(arrival);
}

static struct error *print_arrivals(struct session_observer *observer, struct session *session)
{
    struct printer *printer = (struct printer *)observer;
    struct recording *recording = session->recording;
    if (printer->arrivals.count)
        naming_add_spans(recording, session->binaries, NULL);
    vector_for_each(arrival, &printer->arrivals)
        print_arrival(recording, arrival, printer->depth);
    printer->arrivals.count = 0;

    uint64_t lost = recording_counter(recording, COUNTER_LOST);
    if (lost)
        progress_notice(session->progress, "%s sample%s lost", text_count(lost).text,
                        text_plural(lost));
    recording_set_counter(recording, COUNTER_LOST, 0);
    if (recording->stacks.count + recording->mappings.count > ROWS_KEPT)
        tracker_restart(session->tracker, recording->info.end_time);
    if (!fflush(stdout))
        return NULL;
    if (errno != EPIPE)
        return error_errno(errno, "cannot write to standard output");
    clearerr(stdout);
    session_request_stop(session);
    return NULL;
}

static struct error *capture_samples(struct session *session)
{
    struct perf_listener listener = {.sample = take_sample, .context = session->observer};
    return cpu_run(session, &listener, true);
}

static struct error *run_bzsprof(struct invocation *invocation)
{
    if (invocation->operand_count)
        return error_usage("bzsprof takes no operands");
    uint32_t pid = (uint32_t)option_number(invocation, "pid", 0);
    struct capture_request request = {.mode = MODE_CPU,
                                      .target = pid ? TARGET_PROCESSES : TARGET_MACHINE,
                                      .pids = {&pid, pid != 0},
                                      .frequency = option_number(invocation, "frequency", 1)};
    struct printer printer = {.observer.tick = print_arrivals,
                              .depth = option_number(invocation, "depth", DEFAULT_DEPTH)};
    static const struct capture capture = {"bzsprof", .run = capture_samples};
    struct session session = {.request = &request,
                              .capture = &capture,
                              .progress = invocation->progress,
                              .observer = &printer.observer};
    struct error *error = session_run(&session);
    session_deinit(&session);
    map_deinit(&printer.counters);
    vector_deinit(&printer.arrivals);
    return error;
}

static const struct option_spec options[] = {
    {"frequency", 'f', OPTION_NUMBER, "HZ", "Samples a second. Default 1.", 1, 1000000},
    {"pid", 'p', OPTION_NUMBER, "PID", "Only this process. Default all.", 1, INT32_MAX},
    {"depth", 'd', OPTION_NUMBER, "DEPTH", "Print at most this many frames. Default 127.", 1},
    {0},
};

static const struct command bzsprof_command = {
    .name = "bzsprof",
    .section = SECTION_REPLACED,
    .summary = "Print each CPU sample as it arrives",
    .usage = "[-f HZ] [-p PID] [-d DEPTH]",
    .description = "Prints each sample's kernel and user frames, its registers and the top of its "
                   "stack, until it is interrupted or the process ends.",
    .groups = {{"Options", options}},
    .examples = {{"sudo bzsprof", "One sample a second from each CPU."},
                 {"bzsprof -f 10 -p 1234", "Ten a second from one process."}},
    .run = run_bzsprof,
};
REGISTRY_ADD(command, bzsprof_command);

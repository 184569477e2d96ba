#include "analysis/ending.h"

#include "analysis/function_names.h"
#include "analysis/library_code.h"
#include "analysis/trace/last_stack.h"
#include "base/buffer.h"
#include "base/file.h"
#include "recording/model/lookup.h"
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#define NAMED(signal) [signal] = #signal

const char *ending_signal_name(uint32_t signal)
{
    static const char *const names[] = {
        NAMED(SIGHUP),    NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),    NAMED(SIGTRAP),
        NAMED(SIGABRT),   NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL),   NAMED(SIGUSR1),
        NAMED(SIGSEGV),   NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM),   NAMED(SIGTERM),
        NAMED(SIGSTKFLT), NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGVTALRM), NAMED(SIGPROF),
        NAMED(SIGIO),     NAMED(SIGPWR),  NAMED(SIGSYS)};
    return signal < COUNT_OF(names) && names[signal] ? names[signal] : "signal";
}

uint32_t ending_signal_of(const struct process *process)
{
    int status = (int)process->wait_status;
    return (process->flags & PROCESS_EXITED) && WIFSIGNALED(status) ? (uint32_t)WTERMSIG(status)
                                                                    : 0;
}

const struct process *ending_first_process(const struct recording *recording)
{
    process_id last = 1;
    for (process_id id = 2; id < recording->processes.count; id++) {
        const struct process *process = &recording->processes.items[id];
        last = (process->flags & PROCESS_REPLACED) && process->parent == last ? id : last;
    }
    return last < recording->processes.count ? &recording->processes.items[last] : NULL;
}

bool ending_is_excerpt(const struct recording *recording)
{
    const struct process *first = ending_first_process(recording);
    switch (recording->info.ending) {
    case ENDING_COMMAND:
    case ENDING_STOP:
        return false;
    case ENDING_UNKNOWN:
        return !(recording->info.flags & RECORDING_IMPORTED) &&
               !(first && (first->flags & PROCESS_EXITED));
    default:
        return true;
    }
}

/* What a signal means, by its si_code where that says more. NULL if it is no crash. */
static const char *cause_of_signal(uint32_t signal, int32_t code)
{
    static const struct {
        uint32_t signal;
        int32_t code; /* 0 for any */
        const char *text;
    } causes[] = {
        {SIGSEGV, SEGV_MAPERR, "segmentation fault: address not mapped"},
        {SIGSEGV, SEGV_ACCERR, "segmentation fault: access not permitted"},
        {SIGSEGV, 0, "segmentation fault"},
        {SIGBUS, BUS_ADRALN, "bus error: misaligned address"},
        {SIGBUS, BUS_ADRERR, "bus error: nothing behind the mapping"},
        {SIGBUS, 0, "bus error"},
        {SIGFPE, FPE_INTDIV, "integer division by zero, or overflow"},
        {SIGFPE, 0, "arithmetic error"},
        {SIGILL, 0, "illegal instruction"},
        {SIGABRT, 0, "aborted"},
        {SIGTRAP, 0, "breakpoint trap"},
        {SIGSYS, 0, "forbidden system call"},
    };
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (causes[i].signal == signal && (!causes[i].code || causes[i].code == code))
            return causes[i].text;
    return NULL;
}

/* A crash before it is described. */
struct crash_finding {
    process_id process;
    struct crash row;
};

typedef VECTOR(struct crash_finding) finding_vector;

static int compare_findings(const void *first, const void *second)
{
    const struct crash_finding *a = first, *b = second;
    return COMPARE(a->row.time, b->row.time) ?: COMPARE(a->process, b->process);
}

/* A process may survive a signal, so its last row counts, and only if it died of that. */
static void find_crashes(const struct recording *recording, finding_vector *findings)
{
    AUTO(map_deinit) struct map last_rows = {0};
    vector_for_each(row, &recording->crashes) {
        process_id process = recording->threads.items[row->thread].process;
        if (row->signal)
            map_at(&last_rows, map_key(process, row->signal))->pointer = row;
        else
            vector_push(findings, (struct crash_finding){process, *row});
    }
    map_for_each(entry, &last_rows) {
        const struct crash *row = entry->pointer;
        process_id id = (process_id)(entry->key >> 32);
        if (!(recording->processes.items[id].flags & PROCESS_EXITED) &&
            cause_of_signal(row->signal, 0))
            vector_push(findings, (struct crash_finding){id, *row});
    }
    for (process_id id = 1; id < recording->processes.count; id++) {
        const struct process *process = &recording->processes.items[id];
        struct crash bare = {.signal = ending_signal_of(process), .time = process->end_time};
        const struct crash *row = map_pointer(&last_rows, map_key(id, bare.signal));
        if (cause_of_signal(bare.signal, 0))
            vector_push(findings, (struct crash_finding){id, row ? *row : bare});
    }
    vector_sort(findings, compare_findings);
}

bool ending_has_crash(const struct recording *recording)
{
    AUTO(vector_deinit) finding_vector findings = {0};
    find_crashes(recording, &findings);
    return findings.count;
}

static thread_id only_thread_of(const struct recording *recording, process_id process)
{
    thread_id found = 0;
    for (thread_id id = 1; id < recording->threads.count; id++) {
        if (recording->threads.items[id].process != process)
            continue;
        if (found)
            return 0;
        found = id;
    }
    return found;
}

static void add_location(struct recording *recording, location_id location,
                         struct described_crash *crash)
{
    for (frame_id frame = lookup_location(recording, location); frame;
         frame = recording->frames.items[frame].inlined_into)
        vector_push(&crash->frames, frame);
}

/* A machine's fault has only its own frame, and its callers are beneath the handler in which the
 * trace ends. After a branch to a bad address, that address is what the handler interrupted. */
static void add_callers_of_fault(struct recording *recording, const struct crash *row,
                                 u32_vector *locations, bool *is_cut)
{
    AUTO(vector_deinit) u32_vector last = {0};
    bool last_is_cut = true;
    error_discard(last_stack_find(recording, NULL, row->thread, &last, &last_is_cut));
    struct location own = recording->locations.items[locations->items[0]];
    uint64_t interrupted = row->flags & CRASH_HAS_ADDRESS ? row->address : own.address;
    bool is_beneath = false;
    vector_for_each(id, &last) {
        struct location location = recording->locations.items[*id];
        bool is_interrupted = location.kind == LOCATION_EXACT && location.address == interrupted;
        bool is_own = locations->count == 1 && (is_interrupted || *id == locations->items[0]);
        if (is_beneath && !is_own)
            vector_push(locations, *id);
        is_beneath |= is_interrupted;
    }
    *is_cut = !is_beneath || last_is_cut;
}

static void find_stack(struct recording *recording, const struct crash *row,
                       struct described_crash *crash)
{
    AUTO(vector_deinit) u32_vector locations = {0};
    if (row->stack && !recording->tables[TABLE_STACKS].retired) {
        for (stack_id stack = row->stack; stack; stack = recording->stacks.items[stack].caller)
            vector_push(&locations, recording->stacks.items[stack].location);
        crash->is_cut = stack_end_is_cut(row->end);
        if (!row->signal && row->end == STACK_BEGAN_INSIDE && recording->file.chunks.count)
            add_callers_of_fault(recording, row, &locations, &crash->is_cut);
    } else if (crash->thread && recording->file.chunks.count) {
        /* Samples have no path, and a damaged one is for the view itself to report. */
        error_discard(last_stack_find(recording, NULL, crash->thread, &locations, &crash->is_cut));
    }
    vector_for_each(location, &locations)
        add_location(recording, *location, crash);
    for (size_t i = crash->frames.count; i--;) {
        frame_id frame = crash->frames.items[i];
        function_id function = recording->frames.items[frame].function;
        if (!function_is_library(recording, function) || (!i && !crash->culprit))
            crash->culprit = frame;
    }
}

static void append_frame(struct buffer *text, struct recording *recording, frame_id id)
{
    struct frame frame = recording->frames.items[id];
    buffer_append_string(text, function_label(recording, frame.function));
    if (frame.file && frame.line)
        buffer_printf(text, " at %s:%" PRIu32,
                      file_base_name(recording_string(recording, frame.file)), frame.line);
}

static char *summarize(struct recording *recording, const struct described_crash *crash)
{
    const struct process *process = &recording->processes.items[crash->process];
    struct buffer text = {0};
    buffer_append_string(&text,
                         process->name ? recording_string(recording, process->name) : "the target");
    if (crash->signal && process->pid)
        buffer_printf(&text, " (pid %" PRIu32 ")", process->pid);
    buffer_printf(&text, " crashed with %s", crash->name);
    if (crash->culprit) {
        bool is_innermost = crash->culprit == crash->frames.items[0];
        buffer_append_string(&text, is_innermost ? " in " : " in a call from ");
        append_frame(&text, recording, crash->culprit);
    }
    if (*crash->cause)
        buffer_printf(&text, " (%s", crash->cause);
    if (crash->has_address)
        buffer_printf(&text, "%s0x%" PRIx64, *crash->cause ? ", at " : " (address ",
                      crash->address);
    buffer_append_string(&text, *crash->cause || crash->has_address ? ")" : "");
    return buffer_take_string(&text);
}

static struct described_crash describe(struct recording *recording,
                                       const struct crash_finding *finding)
{
    const struct crash *row = &finding->row;
    struct described_crash crash = {
        .process = finding->process,
        .thread = row->thread ?: only_thread_of(recording, finding->process),
        .signal = row->signal,
        .name =
            row->signal ? ending_signal_name(row->signal) : recording_string(recording, row->name),
        .cause = row->cause || !row->signal ? recording_string(recording, row->cause)
                                            : cause_of_signal(row->signal, row->code),
        .has_address = row->flags & CRASH_HAS_ADDRESS,
        .address = row->address,
    };
    find_stack(recording, row, &crash);
    crash.summary = summarize(recording, &crash);
    return crash;
}

void ending_find(struct recording *recording, struct ending *ending)
{
    AUTO(vector_deinit) finding_vector findings = {0};
    find_crashes(recording, &findings);
    *ending = (struct ending){.crash_count = findings.count};
    for (size_t i = 0; i < MIN(findings.count, ENDING_CRASH_LIMIT); i++)
        vector_push(&ending->crashes, describe(recording, &findings.items[i]));
}

void ending_deinit(struct ending *ending)
{
    vector_for_each(crash, &ending->crashes) {
        vector_deinit(&crash->frames);
        free(crash->summary);
    }
    vector_deinit(&ending->crashes);
}

#include "capture/wall/stops.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/wall/stopper.h"
#include "capture/wall/system_call.h"
#include <limits.h>
#include <string.h>
#include <sys/socket.h>

#define YOUTH (200 * NS_PER_MS)
#define SHORTEST_SPARING (100 * NS_PER_MS)
#define LONGEST_SPARING (60 * NS_PER_SECOND)

enum {
    FIRST_COPY_SIZE = 64 << 10,
    LARGEST_COPY_SIZE = 16 << 20,
    PAGE_BYTES = 4096,
    LARGE_TRANSFER = 16 << 10, /* bytes a call */
    TICKS_TO_JUDGE = 5,
};

static uint64_t io_field(const char *text, const char *key)
{
    const char *line = text ? strstr(text, key) : NULL;
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

/* Whether the thread works mostly in long system calls, which a stop could make return early. */
static bool works_in_long_calls(struct watched_thread *thread, const struct thread_stat *stat)
{
    struct stop_history *history = &thread->stops;
    uint64_t user = stat->user_ticks - history->user_ticks;
    uint64_t kernel = stat->kernel_ticks - history->kernel_ticks;
    bool judged_before = history->user_ticks || history->kernel_ticks;
    if (judged_before && user + kernel < TICKS_TO_JUDGE)
        return history->in_long_calls;

    AUTO_FREE char *io = file_read_text("/proc/%u/task/%u/io", thread->pid, thread->tid);
    uint64_t bytes = io_field(io, "rchar:") + io_field(io, "wchar:") - history->bytes;
    uint64_t transfers = io_field(io, "syscr:") + io_field(io, "syscw:") - history->transfers;
    history->in_long_calls = transfers ? kernel > user && bytes / transfers >= LARGE_TRANSFER
                                       : kernel >= TICKS_TO_JUDGE && !user;
    if (user + kernel >= TICKS_TO_JUDGE) {
        history->user_ticks = stat->user_ticks;
        history->kernel_ticks = stat->kernel_ticks;
        history->bytes += bytes;
        history->transfers += transfers;
    }
    return history->in_long_calls;
}

void stops_saw_call(struct watched_thread *thread, const char *name,
                    const struct kernel_entry *entry)
{
    bool writes = !strcmp(name, "write") || !strcmp(name, "sendto");
    bool waits_for_all = !strcmp(name, "recvfrom") && entry->arguments[3] & MSG_WAITALL;
    if ((writes && entry->arguments[2] > PIPE_BUF) || waits_for_all || !strcmp(name, "writev") ||
        !strcmp(name, "sendmsg") || !strcmp(name, "sendfile"))
        thread->stops.spared_until = MAX(thread->stops.spared_until, clock_now() + NS_PER_SECOND);
}

/* A thread that is waiting for a CPU stops just where it waited, so one stack serves both states.
 */
static void add_sightings(struct watched_thread *thread, struct sample sighting, bool ran_here)
{
    sighting.state = STATE_RUNNING;
    if (ran_here)
        ledger_add_sighting(&thread->ledger, &sighting);
    sighting.state = STATE_RUNNABLE;
    sighting.weight = thread->sheet.spent[STATE_RUNNABLE] - thread->explained_runnable;
    thread->explained_runnable += sighting.weight;
    ledger_add_sighting(&thread->ledger, &sighting);
}

void stops_request(struct watch *watch, struct watched_thread *thread,
                   const struct thread_stat *stat, uint64_t weight)
{
    struct stop_history *history = &thread->stops;
    uint64_t now = thread->sheet.last_time;
    if (history->pending)
        return;
    if (history->refused || now < history->spared_until || works_in_long_calls(thread, stat)) {
        add_sightings(thread,
                      (struct sample){.time = now, .weight = weight, .end = STACK_NOT_OBSERVED},
                      true);
        return;
    }
    /* A young process is still loading libraries, and may be gone before its stack is walked. */
    if (watch_tracked(watch, thread) && thread->tid == thread->pid &&
        now - thread->sheet.start < YOUTH)
        watch_refresh_mappings(watch, thread->pid);
    history->copy_size = MAX(history->copy_size, FIRST_COPY_SIZE);
    history->pending =
        stopper_ask(watch->stopper, &(struct stop){.pid = thread->pid,
                                                   .tid = thread->tid,
                                                   .copy_size = history->copy_size,
                                                   .other_stack = history->other_stack,
                                                   .weight = weight});
}

/* The thread has moved on, so its memory cannot be read now. The next stop can copy more. */
struct copies {
    const struct stop *stop;
    uint64_t first_miss;
};

static bool read_other_stack(void *context, uint64_t address, void *bytes, size_t size)
{
    struct copies *copies = context;
    const struct buffer *other = &copies->stop->other_bytes;
    uint64_t offset = address - copies->stop->other_stack;
    if (offset < other->size && size <= other->size - offset) {
        memcpy(bytes, other->bytes + offset, size);
        return true;
    }
    copies->first_miss = copies->first_miss ? copies->first_miss : address;
    return false;
}

static void plan_next_copy(struct stop_history *history, const struct stop *stop, uint64_t miss)
{
    bool beyond_first =
        stop->stack.size >= stop->copy_size && miss - stop->stack_address < LARGEST_COPY_SIZE;
    bool beyond_other =
        stop->other_bytes.size >= stop->copy_size && miss - stop->other_stack < LARGEST_COPY_SIZE;
    if (beyond_first || beyond_other)
        history->copy_size = MIN(4 * history->copy_size, LARGEST_COPY_SIZE);
    else
        history->other_stack = miss & ~(uint64_t)(PAGE_BYTES - 1);
}

static void sight(struct watch *watch, struct watched_thread *thread, const struct stop *stop)
{
    struct tracked_thread *tracked = watch_tracked(watch, thread);
    if (!tracked)
        return;
    struct copies copies = {stop};
    const char *call = system_call_name(stop->isa, stop->call.number);
    bool in_call = stop->call.number >= 0;
    bool at_new_program = call && text_starts_with(call, "execve") && !stop->call.result;
    struct unwind_input input = {
        .arch = arch_of_isa(stop->isa),
        .registers = stop->registers,
        .pc_is_return = in_call && !at_new_program,
        .stack = stop->stack.bytes,
        .stack_address = stop->stack_address,
        .stack_size = stop->stack.size,
        .read = read_other_stack,
        .context = &copies,
    };
    struct walked_stack walked = watch_walk(watch, tracked->process, &input);
    if (copies.first_miss && walked.end != STACK_COMPLETE)
        plan_next_copy(&thread->stops, stop, copies.first_miss);
    struct sample sighting = {
        .time = stop->stopped_at,
        .weight = stop->weight,
        .stack = walked.stack,
        .end = walked.end == STACK_UNREADABLE ? STACK_COPY_ENDED : walked.end,
        .system_call = recording_intern_string(watch->recording, call),
        .raw = watch_keep_raw(watch, &input),
        .flags = in_call ? SAMPLE_IN_KERNEL : 0,
    };
    /* At the end of a call and slow to stop: it had been woken, and was only waiting for a CPU. */
    add_sightings(thread, sighting, !in_call || stop->stopped_at - stop->asked_at < NS_PER_MS);
}

static void take_result(struct watch *watch, struct watched_thread *thread, const struct stop *stop)
{
    struct stop_history *history = &thread->stops;
    history->pending = false;
    if (stop->refusal) {
        history->refused = true;
        watch_note_refusal(watch, stop->refusal);
    }
    if (stop->interrupted || stop->repeated) {
        history->spared_for = MIN(MAX(2 * history->spared_for, SHORTEST_SPARING), LONGEST_SPARING);
        history->spared_until = stop->released_at + history->spared_for;
    }
    if (stop->taken) {
        history->count++;
        thread->sheet.stolen[STATE_RUNNABLE] += stop->halted; /* it is no wait of the program's */
        sight(watch, thread, stop);
    }
}

void stops_collect(struct watch *watch)
{
    stopper_allow_suspension(watch->stopper);
    for (struct stop *stop; (stop = stopper_collect(watch->stopper)); stop_destroy(stop)) {
        struct watched_thread *thread = map_pointer(&watch->threads, stop->tid);
        if (thread)
            take_result(watch, thread, stop);
        if (!stop->taken)
            continue;
        recording_add_to_counter(watch->recording, "stops", 1);
        recording_add_to_counter(watch->recording, COUNTER_HALTED, stop->halted);
        if (stop->interrupted)
            recording_add_to_counter(watch->recording, "interrupted_calls", 1);
    }
}

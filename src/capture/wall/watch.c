#include "capture/wall/watch.h"

#include "base/clock.h"
#include "base/memory.h"
#include "capture/wall/switch_probe.h"
#include <errno.h>
#include <stdio.h>

enum {
    REFRESH_TIME_SHARE = 20, /* reading a process's mappings takes one part in this many */
    LONGEST_GAP = 3,         /* periods from a thread's last round to its end, if none was missed */
};

static uint64_t count_sleeps(const struct watched_thread *thread)
{
    struct thread_status status;
    return procfs_read_status(thread->tid, &status) ? status.sleeps : UINT64_MAX;
}

static void start_accounts(struct watch *watch, struct watched_thread *thread, uint64_t start,
                           uint64_t phase, const struct schedstat *base)
{
    timesheet_init(&thread->sheet, start, base);
    ledger_deinit(&thread->ledger);
    thread->ledger = (struct ledger){
        .period = watch->period,
        .start = start,
        .phase = phase,
        .seed = hash_number(++watch->seed),
        .kernel_hidden = watch->sampler && !watch->sees_kernel,
    };
    thread->settled_at = start;
    thread->explained_runnable = thread->certainly_blocked = 0;
    thread->standing = (struct standing_wait){0};
}

void watch_restart_clock(struct watch *watch, struct watched_thread *thread, uint64_t start,
                         uint64_t phase)
{
    struct schedstat counters = thread->sheet.last;
    thread_files_schedstat(&thread->files, &counters);
    start_accounts(watch, thread, start, phase, &counters);
}

struct watched_thread *watch_add(struct watch *watch, uint32_t pid, uint32_t tid, uint64_t start)
{
    struct thread_status status = {.inner_tid = tid};
    bool alive = procfs_read_status(tid, &status) && status.has_memory;
    /* perf_event may tell of a thread that has come and gone since the last round. */
    const struct tracked_thread *tracked = tracker_find_thread(watch->tracker, tid);
    if (!alive && !(start && tracked && watch->sampler))
        return NULL;

    struct watched_thread *thread = MEMORY_NEW(struct watched_thread);
    *thread = (struct watched_thread){.pid = pid,
                                      .tid = tid,
                                      .inner_tid = status.inner_tid,
                                      .id = tracked ? tracked->id : 0,
                                      .sleeps = status.sleeps};
    snprintf(thread->name, sizeof(thread->name), "%s", status.name);
    thread->wanted = capture_wants_thread(watch->session->request, thread->name);
    thread->asleep_until = status.state == 'R' ? 0 : UINT64_MAX;
    thread_files_init(&thread->files, pid, tid, watch->descriptor_ceiling);
    map_at(&watch->threads, tid)->pointer = thread;

    /* A new thread's counters began at 0, unless they say that it is older than `start`. */
    struct schedstat counters = {0};
    bool counted = thread_files_schedstat(&thread->files, &counters);
    uint64_t now = clock_now();
    bool is_new = start && counters.running + counters.runnable <= now - MIN(start, now);
    if (is_new)
        thread->sleeps = 0;
    start_accounts(watch, thread, start ? start : now, hash_number(++watch->seed) % watch->period,
                   is_new ? &(struct schedstat){0} : &counters);
    if (alive && counted) /* it may end before its first round */
        timesheet_update(&thread->sheet, now, &counters,
                         status.state == 'R' ? ACTIVITY_ACTIVE : ACTIVITY_BLOCKED);
    return thread;
}

void watch_list(const struct watch *watch, thread_vector *threads)
{
    vector_reserve(threads, threads->count + watch->threads.count);
    map_for_each(entry, &watch->threads)
        vector_push(threads, entry->pointer);
}

struct tracked_thread *watch_tracked(struct watch *watch, struct watched_thread *thread)
{
    struct tracked_thread *tracked = tracker_find_thread(watch->tracker, thread->tid);
    if (!tracked && !thread->id && !thread->gone_at) {
        bool is_new_process = !tracker_find_process(watch->tracker, thread->pid);
        tracked = tracker_thread(watch->tracker, thread->pid, thread->tid, thread->sheet.start);
        tracker_rename(watch->tracker, tracked, thread->name);
        if (is_new_process)
            error_discard(tracker_scan(watch->tracker, thread->pid, thread->sheet.start));
        /* perf_event does not announce threads that the tracker has found by itself. */
        watch->needs_scan |= is_new_process && watch->sampler;
        tracked = tracker_find_thread(watch->tracker, thread->tid);
    }
    if (tracked)
        thread->id = tracked->id;
    return tracked;
}

void watch_add_standing(struct watched_thread *thread, uint64_t weight)
{
    struct standing_wait *standing = &thread->standing;
    standing->sighting.time = thread->sheet.last_time;
    standing->sighting.weight = MAX(weight, 1);
    standing->total_weight += standing->sighting.weight;
    ledger_add_sighting(&thread->ledger, &standing->sighting);
}

void watch_catch_up(struct watched_thread *thread)
{
    struct timesheet *sheet = &thread->sheet;
    if (thread->slept_until <= sheet->last_time)
        return;
    uint64_t duration = thread->slept_until - sheet->last_time;
    timesheet_update(sheet, thread->slept_until, &sheet->last, ACTIVITY_UNCHECKED);
    watch_add_standing(thread, duration);
}

void watch_forget_ids(struct watch *watch, struct watched_thread *thread)
{
    watch_catch_up(thread);
    const struct tracked_thread *tracked = tracker_find_thread(watch->tracker, thread->tid);
    thread->id = tracked ? tracked->id : 0;
    thread->standing = (struct standing_wait){0};
    thread->known_wait_count = 0;
    ledger_forget_sightings(&thread->ledger);
    thread->switches.sighting.count = 0;
}

void watch_follow_exec(struct watch *watch, struct watched_thread *leader, uint64_t now)
{
    watch_settle(watch, leader, now);
    tracker_exec(watch->tracker, leader->pid, NULL, now);
    error_discard(tracker_scan(watch->tracker, leader->pid, now));
    map_remove(&watch->refreshed, leader->pid);
    map_for_each(entry, &watch->threads) {
        struct watched_thread *thread = entry->pointer;
        /* Those that the exec ended keep their ids, for their last samples. */
        if (thread->pid == leader->pid && tracker_find_thread(watch->tracker, thread->tid))
            watch_forget_ids(watch, thread);
    }
}

/* Time that the counters leave over was not blocked if the thread never slept. It went to
 * interrupts or the hypervisor while the thread had its CPU, or to footfall's own stops, which kept
 * it from one. */
static void audit_blocked_time(struct watch *watch, struct watched_thread *thread, bool last)
{
    const struct account *account = &thread->ledger.accounts[STATE_BLOCKED];
    uint64_t blocked = thread->sheet.spent[STATE_BLOCKED];
    uint64_t certain = MAX(thread->certainly_blocked, account->written * watch->period);
    if (thread->sheet.blocked || blocked <= certain + (last ? 0 : watch->period))
        return;
    uint64_t sleeps = count_sleeps(thread) - thread->stops.count;
    if (sleeps > thread->sleeps + thread->stops.pending)
        thread->asleep_until = MAX(thread->asleep_until, thread->sheet.last_time);
    if (!thread->asleep_until)
        timesheet_deny_blocked(&thread->sheet, certain,
                               thread->stops.count ? STATE_RUNNABLE : STATE_RUNNING);
    thread->sleeps = sleeps;
    if (thread->sheet.counted_until >= thread->asleep_until) /* that sleep has shown in full */
        thread->asleep_until = 0;
    thread->certainly_blocked = thread->sheet.spent[STATE_BLOCKED];
}

static void write_samples(struct watch *watch, struct watched_thread *thread, uint64_t now,
                          bool last)
{
    watch->samples.count = 0;
    ledger_settle(&thread->ledger, thread->sheet.spent, MIN(now, watch->deadline), last,
                  &watch->samples);
    vector_for_each(sample, &watch->samples) {
        sample->thread = thread->id;
        if (!watch->running_only || sample->state == STATE_RUNNING)
            recording_add_sample(watch->recording, sample);
    }
}

void watch_settle(struct watch *watch, struct watched_thread *thread, uint64_t now)
{
    if (!thread->id)
        watch_tracked(watch, thread);
    if (!thread->wanted || !thread->id)
        return;
    watch_catch_up(thread);
    audit_blocked_time(watch, thread, false);
    write_samples(watch, thread, now, false);
    thread->settled_at = now;
    thread->has_run = false;
}

/* A thread's counters end with it, unless it is a process that has yet to be reaped. */
static void account_for_missed_rounds(struct watch *watch, struct watched_thread *thread,
                                      uint64_t end)
{
    struct timesheet *sheet = &thread->sheet;
    struct schedstat counters;
    uint64_t gap = end - MIN(end, sheet->last_time);
    if (gap <= LONGEST_GAP * watch->period)
        return;
    if (thread_files_schedstat(&thread->files, &counters)) {
        timesheet_update(sheet, end, &counters, ACTIVITY_BLOCKED);
        return;
    }
    recording_add_to_counter(watch->recording, "inferred_ns", gap);
    if (watch->sampler && timesheet_is_timed(sheet))
        timesheet_infer(sheet, end);
}

void watch_remove(struct watch *watch, struct watched_thread *thread, uint64_t end)
{
    if (!thread->id && end)
        watch_tracked(watch, thread);
    if (thread->id &&
        capture_wants_thread(
            watch->session->request,
            recording_string(watch->recording, watch->recording->threads.items[thread->id].name))) {
        watch_catch_up(thread);
        account_for_missed_rounds(watch, thread, MIN(end, watch->deadline));
        timesheet_close(&thread->sheet, MIN(end, watch->deadline));
        audit_blocked_time(watch, thread, true);
        write_samples(watch, thread, end, true);
    }
    switch_probe_close(watch, thread);
    watch->wire_count -= thread->wire.page != NULL;
    tripwire_remove(&thread->wire);
    map_remove(&watch->threads, thread->tid);
    if (thread->tid == thread->pid)
        map_remove(&watch->refreshed, thread->pid);
    switch_log_deinit(&thread->switches);
    ledger_deinit(&thread->ledger);
    thread_files_deinit(&thread->files);
    free(thread);
}

bool watch_refresh_mappings(struct watch *watch, uint32_t pid)
{
    uint64_t now = clock_now(), work = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (now < map_value(&watch->refreshed, pid))
        return false;
    bool failed = error_discard(tracker_scan(watch->tracker, pid, now));
    work = clock_read(CLOCK_THREAD_CPUTIME_ID) - work;
    map_at(&watch->refreshed, pid)->value = now + work * REFRESH_TIME_SHARE;
    return !failed;
}

struct walked_stack watch_walk(struct watch *watch, struct tracked_process *process,
                               const struct unwind_input *input)
{
    uint32_t pid = process->pid;
    struct code_region region;
    struct walked_stack walked = stack_walker_walk(watch->walker, process, input, NULL, 0);
    if (watch->sampler || walked.end == STACK_COMPLETE)
        return walked;
    uint64_t outermost = vector_last(stack_walker_frames(watch->walker))->pc;
    if (walked.end != STACK_NO_CODE &&
        tracker_find_code(watch->tracker, process, outermost, &region))
        return walked;
    if (watch_refresh_mappings(watch, pid) && (process = tracker_find_process(watch->tracker, pid)))
        walked = stack_walker_walk(watch->walker, process, input, NULL, 0);
    return walked;
}

uint32_t watch_keep_raw(struct watch *watch, const struct unwind_input *input)
{
    uint32_t wanted = watch->session->request->raw_stack;
    uint64_t below = input->registers.values[input->arch->stack_pointer] - input->stack_address;
    if (!wanted || below >= input->stack_size)
        return 0;
    struct raw_state raw = {input->arch->isa, input->registers, input->stack + below,
                            MIN(wanted, input->stack_size - below)};
    return recording_add_raw(watch->recording, &raw);
}

void watch_note_refusal(struct watch *watch, const struct error *refusal)
{
    enum {
        MOST_NOTES = 20
    };
    if (refusal->number == ESRCH || watch->recording->notes.count >= MOST_NOTES)
        return;
    AUTO_FREE char *text =
        string_format("stacks are missing: %s%s%s", refusal->message, refusal->remedy ? "; " : "",
                      refusal->remedy ? refusal->remedy : "");
    if (recording_add_note(watch->recording, "%s", text))
        progress_notice(watch->session->progress, "%s", text);
}

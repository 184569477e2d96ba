#include "capture/trace/translate/control/thread_trace.h"

#include "base/clock.h"
#include "base/file.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/code_map.h"
#include "capture/trace/translate/control/timing.h"

/* A shorter wait is no sign of idleness, and losing its buffer costs a thread two requests. */
#define IDLE_TIME (10 * NS_PER_MS)

bool thread_should_be_recorded(const struct translated_thread *thread)
{
    const struct translator *translator = space_translator(thread->space);
    const struct recording *recording = translator->session->recording;
    const struct thread *row = &recording->threads.items[thread->tracked->id];
    return translator->trace.started &&
           capture_wants_thread(translator->session->request,
                                recording_string(recording, row->name));
}

void thread_refresh_name(struct translated_thread *thread)
{
    AUTO_FREE char *name = file_read_text("/proc/%u/task/%u/comm", thread->pid, thread->tid);
    if (name)
        tracker_rename(tracer_session(thread->space->tracer)->tracker, thread->tracked, name);
}

static void seed(struct translated_thread *thread)
{
    struct registers registers;
    enum isa isa;
    if (!tracee_read_registers(thread->tid, &registers, &isa))
        return;
    AUTO(vector_deinit) caller_vector callers = {0};
    bool complete = trace_session_find_callers(&space_translator(thread->space)->trace,
                                               thread->tracked, &registers, isa, &callers);
    vector_for_each(caller, &callers)
        caller->place = code_map_place(thread, caller->place.address + caller->place.bias);
    trace_stream_seed(thread->log.stream, callers.items, callers.count, complete);
}

void thread_trace_follow_filter(struct translated_thread *thread, struct trace_arrival *arrival)
{
    struct thread_log *log = &thread->log;
    bool was_recorded = log->recorded;
    log->recorded = thread_should_be_recorded(thread);
    if (log->recorded && !was_recorded) {
        *arrival = (struct trace_arrival){.entry = log->stream ? ENTRY_GAP : ENTRY_START};
        log->standing = true;
        if (!log->stream)
            log->stream =
                trace_stream_open(space_translator(thread->space)->sink, thread->tracked->id);
        if (arrival->entry == ENTRY_START && !thread->fresh)
            seed(thread);
    }
    thread->fresh = false;
}

/* Counts the instructions, and the calls among them, in the first bytes of a route. */
static uint32_t count_done(const struct recording *recording, route_id id, unsigned bytes,
                           unsigned *calls)
{
    const struct trace_tables *tables = &recording->trace;
    const struct trace_route *route = &tables->routes.items[id];
    uint32_t instructions = 0;
    for (uint32_t leg = 0; leg < route->leg_count && bytes; leg++) {
        block_id block = tables->legs.items[route->first_leg + leg].block;
        struct trace_code code = trace_block_code(recording, block);
        uint32_t done = 0;
        for (; done < code.count && bytes; done++)
            bytes -= MIN(bytes, code.lengths[done]);
        instructions += done;
        *calls += done == code.count && tables->blocks.items[block].last_kind == INSTRUCTION_CALL;
    }
    return instructions;
}

static void cut_in_route(struct translated_thread *thread, const struct position *position,
                         const uint8_t *record, uint64_t rsp)
{
    uint32_t stack_pointers[PLAN_CALL_LIMIT + 1] = {0};
    unsigned calls = 0, logged_calls = position->logged / LOG_WORD_SIZE - 1;
    uint32_t instructions =
        count_done(space_recording(thread->space), position->route, position->progress, &calls);
    memcpy(stack_pointers, record + LOG_WORD_SIZE, logged_calls * sizeof(uint32_t));
    if (calls > logged_calls) /* it has pushed, but not yet logged */
        stack_pointers[logged_calls] = (uint32_t)rsp;
    trace_stream_cut(thread->log.stream, position->route, instructions, stack_pointers,
                     code_map_place(thread, position->pc));
    thread->log.standing = true;
}

enum trace_entry thread_trace_settle(struct translated_thread *thread,
                                     const struct position *position, uint64_t rsp)
{
    struct thread_log *log = &thread->log;
    if (log->recorded && position->standing == STANDING_AFTER_LOOKUP) {
        fork_id fork = code_map_fork(thread, position->pc);
        thread->state->log = position->log;
        log_append(log, &fork, sizeof(fork));
        log_pass(log, position->log + sizeof(fork), 0);
    } else if (log->recorded) {
        const uint8_t *record = log_pass(log, position->log, position->logged);
        if (record && position->progress)
            cut_in_route(thread, position, record, rsp);
    }
    thread_trace_stand(thread, position->pc);
    timing_stamp_moment(thread);
    log_reset(log);
    return position->standing == STANDING_AFTER_CALL        ? ENTRY_KERNEL
           : position->standing == STANDING_AFTER_SIGRETURN ? ENTRY_SIGRETURN
                                                            : ENTRY_NONE;
}

uint32_t thread_trace_pass_records(struct translated_thread *thread,
                                   const struct position *position)
{
    uint32_t head = 0;
    const uint8_t *record = log_pass(&thread->log, position->log, position->logged);
    if (record)
        memcpy(&head, record, sizeof(head));
    log_reset(&thread->log);
    return head;
}

void thread_trace_stand(struct translated_thread *thread, uint64_t pc)
{
    if (thread->log.recorded && !thread->log.standing)
        trace_stream_cut(thread->log.stream, 0, 0, NULL, code_map_place(thread, pc));
    thread->log.standing = true;
}

void thread_trace_arrive(struct translated_thread *thread, struct trace_arrival arrival,
                         uint64_t pc)
{
    if (thread->log.recorded)
        log_enter(&thread->log, arrival, code_map_fork(thread, pc));
}

static void reclaim_buffer(struct translated_thread *thread)
{
    if (thread->mode != THREAD_IN_CACHE) {
        log_return_buffer(&thread->log);
    } else if (!thread->delivery.under_way) {
        /* If it is in the kernel after this, it will ask before it looks at its log again. */
        thread_force_request(thread);
        if (thread_is_in_kernel(thread))
            log_move_home(&thread->log, LOG_WORD_SIZE);
    }
}

void thread_trace_collect(struct translated_thread *thread)
{
    if (log_is_borrowed(&thread->log)) {
        reclaim_buffer(thread);
    } else if (thread->mode == THREAD_IN_CACHE && !thread_is_in_kernel(thread)) {
        thread_force_request(thread);
    } else if (thread->mode == THREAD_IN_CACHE) {
        uint64_t last = __atomic_load_n(&thread->state->call_log, __ATOMIC_ACQUIRE);
        if (last)
            log_pass(&thread->log, last, LOG_WORD_SIZE);
    }
}

void thread_trace_reclaim_buffers(struct translated_space *space)
{
    uint64_t idle_since = clock_now() - IDLE_TIME;
    vector_for_each(member, &space->threads) {
        struct translated_thread *thread = *member;
        if (log_is_borrowed(&thread->log) && thread_is_in_kernel(thread) &&
            translator_time_of_ticks(space_translator(space), thread->state->call_time) <
                idle_since)
            reclaim_buffer(thread);
    }
}

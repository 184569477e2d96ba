/* A thread's log, on its way from shared memory to its stream. */
#include "base/clock.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/code/generate.h"
#include "capture/trace/translate/control/translator.h"

enum {
    BUFFER_COUNT = 2
};

static size_t buffer_size(const struct translator *translator)
{
    return roundup(translator->log_size, PAGE_BYTES) + LOG_SLACK;
}

size_t log_slot_size(const struct translator *translator)
{
    return PAGE_BYTES + BUFFER_COUNT * buffer_size(translator);
}

/* The first buffer begins in the page of the state, so a thread that does little needs one page. */
static size_t buffer_offset(const struct guest *guest)
{
    return roundup(sizeof(struct shared_state), 64) +
           guest->log.buffer * buffer_size(guest->space->translator);
}

static uint8_t *buffer_here(const struct guest *guest)
{
    return guest->space->slots.items[guest->slot].local + buffer_offset(guest);
}

static uint64_t buffer_there(const struct guest *guest)
{
    return guest->space->slots.items[guest->slot].remote + buffer_offset(guest);
}

uint64_t log_limit(const struct guest *guest)
{
    /* While the log still shows new hot paths, it is looked at more often. */
    size_t size = guest->space->translator->log_size;
    return buffer_there(guest) + (guest->space->hot_paths.idle_samples < 2 ? size / 4 : size);
}

void log_reset(struct guest *guest)
{
    guest->log.passed = 0;
    guest->state->log = buffer_there(guest) - 1;
    guest->state->call_log = 0;
}

/* How many bytes the log has if `last` is its last, with the `unfinished` ones among them. A log
 * pointer that makes no sense ends the trace. */
static bool measure(struct guest *guest, uint64_t last, unsigned unfinished, size_t *size)
{
    struct translator *translator = guest->space->translator;
    *size = last + 1 - buffer_there(guest);
    if (*size >= guest->log.passed + unfinished && *size <= buffer_size(translator))
        return true;
    translator_leave(translator, error_create("thread %u has overwritten its log", guest->tid));
    guest->log.recorded = false;
    return false;
}

void log_write(struct guest *guest, const void *bytes, size_t size)
{
    if (guest->log.recorded && size)
        trace_stream_write(guest->log.stream, bytes, size, clock_now());
}

static void pass_up_to(struct guest *guest, size_t end)
{
    log_write(guest, buffer_here(guest) + guest->log.passed, end - guest->log.passed);
    guest->log.passed = end;
}

/* There is room for the few bytes of a record, since the buffers begin part-way into a page. */
void log_append(struct guest *guest, const void *bytes, size_t size)
{
    size_t used;
    uint64_t last = guest->state->log;
    if (!measure(guest, last, 0, &used))
        return;
    memcpy(buffer_here(guest) + used, bytes, size);
    guest->state->log = last + size;
}

void log_answer_and_drain(struct guest *guest, unsigned unfinished)
{
    size_t size;
    uint64_t last = guest->state->log;
    if (last + 1 < guest->state->limit || !measure(guest, last, unfinished, &size)) {
        guest_answer(guest, PHASE_RESUME);
        return;
    }
    const uint8_t *full = buffer_here(guest);
    size_t first = guest->log.passed, end = size - unfinished;
    guest->log.buffer = (guest->log.buffer + 1) % BUFFER_COUNT;
    log_reset(guest);
    log_append(guest, full + end, unfinished);
    guest_answer(guest, PHASE_RESUME);
    if (!guest->space->emptying)
        hot_paths_learn(&guest->space->hot_paths, &guest->space->translation, full, end);
    log_write(guest, full + first, end - first);
}

void log_collect(struct guest *guest)
{
    if (!__atomic_load_n(&guest->state->in_kernel, __ATOMIC_ACQUIRE)) {
        guest_summon(guest);
        return;
    }
    size_t size;
    uint64_t last = __atomic_load_n(&guest->state->call_log, __ATOMIC_ACQUIRE);
    if (last && measure(guest, last, LOG_WORD_SIZE, &size))
        pass_up_to(guest, size - LOG_WORD_SIZE);
}

uint32_t log_pass_records(struct guest *guest, const struct position *position)
{
    size_t size;
    uint32_t head = 0;
    if (measure(guest, position->log, position->logged, &size)) {
        pass_up_to(guest, size - position->logged);
        memcpy(&head, buffer_here(guest) + guest->log.passed, sizeof(head));
    }
    log_reset(guest);
    return head;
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

static void cut_in_route(struct guest *guest, const struct position *position,
                         const uint8_t *record, uint64_t rsp)
{
    uint32_t stack_pointers[PLAN_CALL_LIMIT + 1] = {0};
    unsigned calls = 0, logged_calls = position->logged / LOG_WORD_SIZE - 1;
    uint32_t instructions = count_done(guest->space->translator->session->recording,
                                       position->route, position->progress, &calls);
    memcpy(stack_pointers, record + LOG_WORD_SIZE, logged_calls * sizeof(uint32_t));
    if (calls > logged_calls) /* it has pushed, but not yet logged */
        stack_pointers[logged_calls] = (uint32_t)rsp;
    trace_stream_cut(guest->log.stream, position->route, instructions, stack_pointers,
                     space_place(guest->space, guest, position->pc));
    guest->log.standing = true;
}

enum trace_entry log_settle(struct guest *guest, const struct position *position, uint64_t rsp)
{
    size_t size;
    if (guest->log.recorded && position->standing == STANDING_AFTER_LOOKUP) {
        fork_id fork = space_place_fork(guest->space, guest, position->pc);
        guest->state->log = position->log;
        log_append(guest, &fork, sizeof(fork));
        if (measure(guest, position->log + sizeof(fork), 0, &size))
            pass_up_to(guest, size);
    } else if (guest->log.recorded && measure(guest, position->log, position->logged, &size)) {
        pass_up_to(guest, size - position->logged);
        if (position->progress)
            cut_in_route(guest, position, buffer_here(guest) + guest->log.passed, rsp);
    }
    log_stand(guest, position->pc);
    log_reset(guest);
    return position->standing == STANDING_AFTER_CALL        ? ENTRY_KERNEL
           : position->standing == STANDING_AFTER_SIGRETURN ? ENTRY_SIGRETURN
                                                            : ENTRY_NONE;
}

void log_stand(struct guest *guest, uint64_t pc)
{
    if (guest->log.recorded && !guest->log.standing)
        trace_stream_cut(guest->log.stream, 0, 0, NULL, space_place(guest->space, guest, pc));
    guest->log.standing = true;
}

void log_enter(struct guest *guest, struct trace_arrival arrival, fork_id fork)
{
    arrival.fork = fork;
    arrival.time = clock_now();
    if (guest->log.recorded)
        trace_stream_enter(guest->log.stream, &arrival);
    guest->log.standing = false;
}

static void seed(struct guest *guest)
{
    struct registers registers;
    enum isa isa;
    if (!tracee_read_registers(guest->tid, &registers, &isa))
        return;
    AUTO(vector_deinit) caller_vector callers = {0};
    bool complete = trace_session_find_callers(&guest->space->translator->trace, guest->tracked,
                                               &registers, isa, &callers);
    vector_for_each(caller, &callers)
        caller->place =
            space_place(guest->space, guest, caller->place.address + caller->place.bias);
    trace_stream_seed(guest->log.stream, callers.items, callers.count, complete);
}

void log_follow_filter(struct guest *guest, struct trace_arrival *arrival)
{
    struct translator *translator = guest->space->translator;
    bool was_recorded = guest->log.recorded;
    guest->log.recorded = guest_should_be_recorded(guest);
    if (guest->log.recorded && !was_recorded) {
        *arrival = (struct trace_arrival){.entry = guest->log.stream ? ENTRY_GAP : ENTRY_START};
        guest->log.standing = true;
        if (!guest->log.stream)
            guest->log.stream = trace_stream_open(translator->sink, guest->tracked->id);
        if (arrival->entry == ENTRY_START && !guest->fresh)
            seed(guest);
    }
    guest->fresh = false;
}

void log_close(struct guest *guest)
{
    if (guest->log.stream)
        trace_stream_close(guest->log.stream, clock_now());
    guest->log = (struct guest_log){0};
}

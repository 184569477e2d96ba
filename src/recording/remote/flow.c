#include "recording/remote/flow_private.h"

#include "base/clock.h"
#include "base/memory.h"
#include <inttypes.h>
#include <string.h>

enum {
    INITIAL_LOOKAHEAD_BUDGET = 1 << 22,
    LOOKAHEAD_BUDGET_PER_WORD = 16,
};

struct flow *flow_create(struct recording *recording, const struct flow_options *options)
{
    struct flow *flow = MEMORY_NEW(struct flow);
    flow->recording = recording;
    flow->options = *options;
    flow->builder = trace_builder_create(recording, &options->sink);
    flow->lookahead_budget = INITIAL_LOOKAHEAD_BUDGET;
    flow->stop_time = UINT64_MAX;
    flow->started = !options->waits_for_start;
    flow_blocks_init(&flow->blocks);
    vector_for_each(handler, &options->images->vector_table)
        map_at(&flow->blocks.facts, *handler)->value |= FACT_HANDLER;
    return flow;
}

static void destroy_thread(struct flow_thread *thread)
{
    vector_deinit(&thread->queue);
    vector_deinit(&thread->callers);
    free(thread);
}

void flow_destroy(struct flow *flow)
{
    if (!flow)
        return;
    vector_for_each(thread, &flow->threads)
        destroy_thread(*thread);
    vector_deinit(&flow->threads);
    trace_builder_destroy(flow->builder);
    flow_blocks_deinit(&flow->blocks);
    map_deinit(&flow->interrupted);
    free(flow);
}

void flow_start_at(struct flow *flow, struct trace_place place)
{
    map_at(&flow->blocks.marks, flow_mark_key(place.module, place.address + place.bias))->value |=
        FACT_START;
}

void flow_stop_at(struct flow *flow, struct trace_place place)
{
    map_at(&flow->blocks.marks, flow_mark_key(place.module, place.address + place.bias))->value |=
        FACT_STOP;
}

bool flow_has_started(const struct flow *flow)
{
    return flow->started;
}

bool flow_has_stopped(const struct flow *flow)
{
    return flow->stopped;
}

uint32_t flow_block(struct flow *flow, const struct piece_code *code)
{
    return flow_blocks_intern(&flow->blocks, code);
}

bool flow_block_ends_in_access(const struct flow *flow, uint32_t block)
{
    const struct instruction *last = &flow->blocks.rows.items[block].instruction;
    return last->accesses && last->kind == INSTRUCTION_PLAIN;
}

uint32_t *flow_room(struct flow_thread *thread, size_t count)
{
    vector_reserve(&thread->queue, thread->queue.count + count);
    return thread->queue.items + thread->queue.count;
}

void flow_commit(struct flow_thread *thread, size_t count)
{
    thread->queue.count += count;
    thread->has_moved |= count > 0;
    thread->flow->lookahead_budget += count * LOOKAHEAD_BUDGET_PER_WORD;
}

void flow_cut(struct flow_thread *thread, uint32_t completed)
{
    vector_push(&thread->queue, WORD_CUT | MIN(completed, WORD_VALUE));
}

void flow_set_time(struct flow_thread *thread, uint64_t time)
{
    while (time >= thread->queued_time + NS_PER_US) {
        uint32_t step = (uint32_t)MIN((time - thread->queued_time) / NS_PER_US, WORD_VALUE);
        vector_push(&thread->queue, WORD_TIME | step);
        thread->queued_time += step * NS_PER_US;
    }
}

static void open_walker(struct flow_thread *thread)
{
    const struct flow *flow = thread->flow;
    const struct recording *recording = flow->recording;
    const char *name =
        recording_string(recording, recording->threads.items[thread->tracked->id].name);
    thread->is_hidden =
        flow->options.wants_thread && !flow->options.wants_thread(flow->options.filter, name);
    if (thread->is_hidden)
        return;
    AUTO(vector_deinit) caller_vector innermost_first = {0};
    for (size_t i = thread->callers.count; i--;)
        vector_push(&innermost_first, thread->callers.items[i]);
    thread->walker = trace_walker_open(flow->builder, thread->tracked->id);
    trace_stream_seed(trace_walker_stream(thread->walker), innermost_first.items,
                      innermost_first.count, thread->callers_are_complete);
    trace_walker_set_time(thread->walker, thread->time);
}

static void write_block(struct flow_thread *thread, uint32_t number, uint32_t completed)
{
    struct flow *flow = thread->flow;
    const struct flow_block *block = block_of(thread, number);
    struct block_links *links = &flow->blocks.links.items[number];
    uint32_t piece = links->piece ?: trace_builder_piece(flow->builder, &block->code);
    bool needs_care = block->has_mark || flow->options.listen ||
                      block->instruction.kind == INSTRUCTION_SYSTEM_CALL;
    links->piece = needs_care ? 0 : piece;
    trace_walker_run(thread->walker, piece);
    if (completed < block->code.count)
        trace_walker_cut(thread->walker, completed, NULL, 0);
    for (uint32_t i = 0; flow->options.listen && i < completed; i++)
        flow->options.listen(flow->options.context, flow_block_address(block, i));
}

static void stand_before(struct flow_thread *thread, uint64_t address)
{
    struct trace_place place = flow_locate(thread, address);
    trace_walker_cut(thread->walker, WALKER_WHOLE_PIECE, &place, 0);
}

static void write_transition(struct flow_thread *thread, const struct flow_transition *transition)
{
    struct flow *flow = thread->flow;
    bool is_whole = transition->completed == block_of(thread, thread->held)->code.count;
    if (transition->kind == TRANSITION_ORDINARY) {
        uint32_t part = flow_blocks_slice(&flow->blocks, thread->held, 0, transition->completed);
        if (part)
            write_block(thread, part, transition->completed);
        if (part && block_of(thread, part)->instruction.kind == INSTRUCTION_SYSTEM_CALL &&
            !block_of(thread, part)->instruction.conditional)
            trace_walker_enter(thread->walker, ENTRY_KERNEL);
        return;
    }
    write_block(thread, thread->held, transition->completed);
    if (is_whole && transition->resume_is_known)
        stand_before(thread, transition->resume);
    else if (is_whole)
        trace_walker_cut(thread->walker, WALKER_WHOLE_PIECE, NULL, 0);
    bool is_handler = transition->kind == TRANSITION_HANDLER;
    trace_walker_enter(thread->walker, is_handler ? ENTRY_HANDLER : ENTRY_SIGRETURN);
    flow->interrupts += is_handler;
}

/* Writes the first instructions of the block that is held, and nothing after them. */
static void end_thread(struct flow_thread *thread, uint32_t completed)
{
    if (thread->walker && thread->held)
        write_block(thread, thread->held,
                    MIN(completed, block_of(thread, thread->held)->code.count));
    flow_close_walker(thread);
    flow_end_traps(thread);
    thread->ended = true;
}

/* The first instruction of the held block in [from, to) at a marked address, or `to`. */
static uint32_t find_mark(const struct flow_thread *thread, uint32_t from, uint32_t to,
                          enum address_fact fact)
{
    const struct flow_block *held = block_of(thread, thread->held);
    for (uint32_t i = from; held->has_mark && i < to; i++)
        if (flow_blocks_mark(&thread->flow->blocks, held->code.place.module,
                             flow_block_address(held, i), fact))
            return i;
    return to;
}

/* Starts or stops the trace within the `completed` instructions of the held block. Starting drops
 * the instructions before the mark from it. */
static void apply_marks(struct flow_thread *thread, uint32_t *completed)
{
    struct flow *flow = thread->flow;
    uint32_t first = flow->started ? *completed : find_mark(thread, 0, *completed, FACT_START);
    bool starts = first < *completed;
    if (starts) {
        flow->started = true;
        flow->start_time = thread->time;
        thread->held = flow_blocks_slice(&flow->blocks, thread->held, first,
                                         block_of(thread, thread->held)->code.count);
        *completed -= first;
    }
    bool is_traced = flow->started && thread->time >= flow->start_time;
    if (is_traced && !thread->walker && !thread->is_hidden)
        open_walker(thread);

    uint32_t last = is_traced ? find_mark(thread, starts, *completed, FACT_STOP) : *completed;
    if (last < *completed) {
        thread->reached_stop = flow->stopped = true;
        end_thread(thread, last);
    }
}

static void pass(struct flow_thread *thread, struct flow_transition transition, uint32_t next)
{
    apply_marks(thread, &transition.completed);
    if (thread->ended)
        return;
    if (!thread->flow->options.is_process)
        flow_watch_traps(thread, &transition, next);
    if (thread->walker)
        write_transition(thread, &transition);
    else
        flow_follow_callers(thread, &transition, block_of(thread, next)->start);

    if (transition.kind == TRANSITION_ORDINARY &&
        block_of(thread, thread->held)->instruction.kind == INSTRUCTION_EXCEPTION_RETURN)
        flow_enter_program(thread, block_of(thread, next));
    if (transition.kind == TRANSITION_SIGNAL_RETURN)
        flow_note_return(thread, block_of(thread, next)->start);
    if (transition.kind == TRANSITION_HANDLER) {
        thread->open_handlers++;
        if (transition.resume_is_known)
            map_at(&thread->flow->interrupted, transition.resume)->value++;
    }
}

/* Takes blocks for as long as each is known to follow the one before, and gives how many. */
static size_t take_known_successors(struct flow_thread *thread, const uint32_t *words, size_t count)
{
    const struct block_links *links = thread->flow->blocks.links.items;
    struct trace_walker *walker = thread->walker;
    uint32_t held = thread->held;
    size_t taken = 0;
    for (; taken < count; taken++) {
        uint32_t next = words[taken];
        uint32_t piece = links[held].piece;
        if (UNLIKELY(next >= WORD_CUT || !piece || !is_known_to_follow(links, held, next)))
            break;
        trace_walker_put(walker, piece, next != links[held].successors[0]);
        held = next;
    }
    thread->held = held;
    return taken;
}

static void take_time(struct flow_thread *thread, uint32_t microseconds)
{
    thread->time += microseconds * NS_PER_US;
    /* The stop came at some moment before this, and the other threads are traced up to here. */
    if (thread->reached_stop)
        thread->flow->stop_time = MIN(thread->flow->stop_time, thread->time);
    if (thread->time > thread->flow->stop_time)
        end_thread(thread, thread->is_suspended ? WALKER_WHOLE_PIECE : 0);
    else if (thread->walker)
        trace_walker_set_time(thread->walker, thread->time);
}

/* False if it must wait for more. */
static bool take_block(struct flow_thread *thread, const uint32_t *words, size_t count, bool is_all)
{
    if (thread->held) {
        struct flow_transition transition = flow_classify(thread, words, count, is_all);
        if (transition.kind == TRANSITION_UNDECIDED || transition.kind == TRANSITION_ROUND)
            return transition.kind == TRANSITION_ROUND;
        pass(thread, transition, words[0]);
    }
    thread->held = words[0];
    thread->completed = WALKER_WHOLE_PIECE;
    return true;
}

/* The first `forced` words do not wait for more to come. */
static void advance(struct flow_thread *thread, size_t forced)
{
    const uint32_t *words = thread->queue.items;
    size_t count = thread->queue.count;
    size_t done = 0;
    while (done < count) {
        if (thread->walker && thread->completed == WALKER_WHOLE_PIECE &&
            !(thread->trap.handler && thread->flow->options.images->is_cortex_m))
            done += take_known_successors(thread, words + done, count - done);
        if (done == count)
            break;
        if (words[done] >= WORD_TIME)
            take_time(thread, words[done] & WORD_VALUE);
        else if (words[done] >= WORD_CUT)
            thread->completed = words[done] & WORD_VALUE;
        else if (!thread->ended && !take_block(thread, words + done, count - done, done < forced))
            break;
        done++;
    }
    thread->queue.count = count - done;
    if (thread->queue.count)
        memmove(thread->queue.items, words + done, thread->queue.count * sizeof(*words));
}

void flow_advance(struct flow_thread *thread)
{
    advance(thread, 0);
}

void flow_advance_past_marks(struct flow_thread *thread)
{
    size_t forced = 0;
    bool follows_mark = block_of(thread, thread->held)->has_mark;
    for (size_t i = 0; thread->flow->blocks.marks.count && i < thread->queue.count; i++) {
        uint32_t word = thread->queue.items[i];
        if (word >= WORD_CUT)
            continue;
        forced = follows_mark ? i + 1 : forced;
        follows_mark = block_of(thread, word)->has_mark;
    }
    advance(thread, forced);
}

static bool holds_stop(const struct flow_thread *thread, uint32_t word)
{
    const struct flow_block *block = word && word < WORD_CUT ? block_of(thread, word) : NULL;
    for (uint32_t i = 0; block && block->has_mark && i < block->code.count; i++)
        if (flow_blocks_mark(&thread->flow->blocks, block->code.place.module,
                             flow_block_address(block, i), FACT_STOP))
            return true;
    return false;
}

static void stop_if_asleep(struct flow_thread *thread)
{
    bool is_there = holds_stop(thread, thread->held);
    vector_for_each(word, &thread->queue)
        is_there |= holds_stop(thread, *word);
    if (!is_there)
        return;
    advance(thread, SIZE_MAX);
    uint32_t completed = MIN(thread->completed, block_of(thread, thread->held)->code.count);
    if (!thread->ended)
        apply_marks(thread, &completed);
}

void flow_stop_if_asleep(struct flow *flow)
{
    vector_for_each(listed, &flow->threads) {
        struct flow_thread *thread = *listed;
        if (!thread->has_moved && !thread->ended && flow->blocks.marks.count)
            stop_if_asleep(thread);
        thread->has_moved = false;
    }
}

void flow_close_thread(struct flow_thread *thread, uint32_t completed)
{
    struct flow *flow = thread->flow;
    advance(thread, SIZE_MAX);
    if (!thread->ended && thread->held) {
        completed = MIN(completed, block_of(thread, thread->held)->code.count);
        apply_marks(thread, &completed);
    }
    end_thread(thread, completed);
    vector_for_each(listed, &flow->threads)
        if (*listed == thread)
            *listed = *vector_last(&flow->threads);
    flow->threads.count--;
    destroy_thread(thread);
}

struct error *flow_tick(struct flow *flow)
{
    return trace_builder_tick(flow->builder);
}

struct error *flow_finish(struct flow *flow)
{
    while (flow->threads.count) {
        struct flow_thread *thread = *vector_last(&flow->threads);
        flow_close_thread(thread, thread->is_suspended ? WALKER_WHOLE_PIECE : 0);
    }
    recording_set_counter(flow->recording, COUNTER_INTERRUPTS, flow->interrupts);
    if (flow->uncertain_interrupts) {
        recording_set_counter(flow->recording, COUNTER_UNCERTAIN_INTERRUPTS,
                              flow->uncertain_interrupts);
        recording_add_note(flow->recording,
                           "%" PRIu64
                           " of the interrupts did not soon return to where they came in, "
                           "so the instruction before each is taken to have completed",
                           flow->uncertain_interrupts);
    }
    return trace_builder_finish(flow->builder);
}

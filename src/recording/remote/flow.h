/*
 * Turns "this block began, then that one" into an exact trace. That is all that a stub, an emulator
 * or a list of addresses tells: none says when an interrupt came, or whether the last instruction
 * before it completed, or where that instruction was going.
 *
 * A block that cannot follow the one before begins a handler. The rest shows when the handler
 * returns, so the flow reads ahead to that point before it writes the trace. If the handler does
 * not come back soon, the flow settles for what is likely, and counts that it did.
 */
#pragma once

#include "recording/remote/images.h"
#include "recording/trace/trace_builder.h"

#define COUNTER_INTERRUPTS "interrupts"
#define COUNTER_UNCERTAIN_INTERRUPTS "uncertain_interrupts"

struct flow;
struct flow_thread;

struct flow_options {
    struct trace_sink_options sink;
    struct images *images;
    bool is_process; /* its handlers are those of signals, and its system calls are not traced */
    /* Each block is one instruction, and a step that enters a handler does nothing else. */
    bool stepped;
    bool waits_for_start;
    /* If set, it is told the address of every instruction that goes into the trace. */
    void (*listen)(void *context, uint64_t address);
    void *context;
    /* If set, it tells by their names which threads go into the trace. It is given `filter`. */
    bool (*wants_thread)(const void *filter, const char *name);
    const void *filter;
};

struct flow *flow_create(struct recording *recording, const struct flow_options *options);
void flow_destroy(struct flow *flow);

/* Call it ten times a second or more. */
MUST_CHECK struct error *flow_tick(struct flow *flow);
/* Ends the open threads, as if their last blocks had not begun, and completes the trace. */
MUST_CHECK struct error *flow_finish(struct flow *flow);

/* Where the trace starts or stops, in one image or with no module in any. Give a place before any
 * block that holds it. */
void flow_start_at(struct flow *flow, struct trace_place place);
void flow_stop_at(struct flow *flow, struct trace_place place);
/* A thread that sleeps at the stop sends nothing that would show how it left that block. Call this
 * now and then: it ends the trace if a thread has been there since the last call. */
void flow_stop_if_asleep(struct flow *flow);
bool flow_has_started(const struct flow *flow);
bool flow_has_stopped(const struct flow *flow);

/* The number of a block, the same for the same code. `lengths` and `count` are required, except for
 * the one instruction of code that has no `bytes`. */
uint32_t flow_block(struct flow *flow, const struct piece_code *code);

/* Whether a block ends in an instruction that goes straight on, and only after reaching memory. */
bool flow_block_ends_in_access(const struct flow *flow, uint32_t block);

/* How one block leads to another. */
struct flow_step {
    enum instruction_kind kind; /* of the first one's last instruction */
    uint64_t from, address;     /* that instruction, and the second block */
    bool is_computed;           /* the instruction does not hold its target */
    bool follows_call, is_handler;
    const struct symbol *function; /* that the second block begins, or NULL */
};

struct flow_step flow_describe_step(const struct flow *flow, uint32_t from, uint32_t to);
uint64_t flow_block_start(const struct flow *flow, uint32_t block);
/* The address of a block's last instruction, and unless `bytes` is NULL that instruction. */
uint64_t flow_last_instruction(const struct flow *flow, uint32_t block,
                               struct instruction *instruction, const uint8_t **bytes);

struct flow_thread *flow_open_thread(struct flow *flow, struct tracked_thread *tracked,
                                     uint64_t time);
/* The same for a thread that is new to the recording. It is numbered until it gets a name. */
struct flow_thread *flow_open_task(struct flow *flow, uint64_t time);
void flow_name_thread(struct flow_thread *thread, const char *name);
/* Its last block ran whole, and another task has the CPU until flow_resume(). */
void flow_suspend(struct flow_thread *thread);
void flow_resume(struct flow_thread *thread, uint64_t time);
/* Before its first block: the callers of a thread that is already running, innermost first. */
void flow_seed(struct flow_thread *thread, const struct trace_caller *callers, size_t count,
               bool complete);
/* `completed` instructions of its last block ran, or WALKER_WHOLE_PIECE. This frees the thread. */
void flow_close_thread(struct flow_thread *thread, uint32_t completed);

/* A Cortex-M has entered a handler of faults, which may serve several, for this exception. */
void flow_note_exception(struct flow_thread *thread, unsigned number);

/* These three only queue, until flow_advance(). */

/* Room for `count` numbers of blocks that began; flow_commit() then tells how many were written. */
uint32_t *flow_room(struct flow_thread *thread, size_t count);
void flow_commit(struct flow_thread *thread, size_t count);
/* Of the last block only so many instructions completed. */
void flow_cut(struct flow_thread *thread, uint32_t completed);
void flow_set_time(struct flow_thread *thread, uint64_t time);

static inline void flow_begin(struct flow_thread *thread, uint32_t block)
{
    *flow_room(thread, 1) = block;
    flow_commit(thread, 1);
}

/* Writes as much of the queue into the trace as is certain. */
void flow_advance(struct flow_thread *thread);

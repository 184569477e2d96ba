/* What the files behind flow.h share. */
#pragma once

#include "recording/remote/flow.h"

/* A word in a thread's queue is a block's number, or one of these tags and a value. */
#define WORD_CUT UINT32_C(0x80000000)  /* instructions that completed */
#define WORD_TIME UINT32_C(0xc0000000) /* microseconds since the last */
#define WORD_VALUE UINT32_C(0x3fffffff)

enum arrival {
    ARRIVAL_RETURN = 1 << 0,
    ARRIVAL_INDIRECT = 1 << 1,
};

/* What is known of a block, kept small for the loop that nearly every block goes through. */
struct block_links {
    uint32_t piece;         /* the builder's; 0 until it runs in the trace, or if it needs care */
    uint32_t successors[2]; /* blocks that followed it directly: not taken, and taken */
    uint8_t leaves_by;      /* enum arrival */
    uint8_t reached_by;     /* the ways in which it was reached that were no interrupt */
};

struct flow_block {
    struct piece_code code;    /* it owns `bytes` and `lengths` */
    uint64_t start, last, end; /* at run time: its first and last instructions, and just past it */
    struct instruction instruction; /* the last */
    bool has_mark;                  /* it holds an address to start or stop at */
};

/* What is known of an address, as bits of a map's value. */
enum address_fact {
    FACT_START = 1 << 0,
    FACT_STOP = 1 << 1,
    FACT_HANDLER = 1 << 2,
    FACT_AFTER_CALL = 1 << 3,
    FACT_HAS_RETURN_PATH = 1 << 4, /* the next two have been worked out: see return_path.h */
    FACT_NEVER_RETURNS = 1 << 5,
    FACT_SPINS = 1 << 6,
};

struct flow_blocks {
    VECTOR(struct flow_block) rows; /* row 0 is no block */
    VECTOR(struct block_links) links;
    struct hash_index index;
    struct map facts;
    struct map marks;  /* flow_mark_key() -> FACT_START and FACT_STOP */
    struct map guards; /* address -> how many instructions from there a Thumb `it` covers */
};

void flow_blocks_init(struct flow_blocks *blocks);
void flow_blocks_deinit(struct flow_blocks *blocks);
uint32_t flow_blocks_intern(struct flow_blocks *blocks, const struct piece_code *code);
/* A block of the instructions [from, to) of another, or 0 if that is none. */
uint32_t flow_blocks_slice(struct flow_blocks *blocks, uint32_t block, uint32_t from, uint32_t to);
uint64_t flow_block_address(const struct flow_block *block, uint32_t instruction);

static inline bool flow_blocks_know(const struct flow_blocks *blocks, uint64_t address,
                                    enum address_fact fact)
{
    return map_value(&blocks->facts, address) & fact;
}

static inline uint64_t flow_mark_key(module_id module, uint64_t address)
{
    return hash_pair(module, address);
}

static inline bool flow_blocks_mark(const struct flow_blocks *blocks, module_id module,
                                    uint64_t address, enum address_fact fact)
{
    return blocks->marks.count && (map_value(&blocks->marks, flow_mark_key(0, address)) |
                                   map_value(&blocks->marks, flow_mark_key(module, address))) &
                                      fact;
}

static inline bool is_known_to_follow(const struct block_links *links, uint32_t previous,
                                      uint32_t next)
{
    /* No short circuits: which of the three holds is as hard to predict as the target itself. */
    return (links[previous].successors[0] == next) | (links[previous].successors[1] == next) |
           !!(links[previous].leaves_by & links[next].reached_by);
}

typedef VECTOR(struct trace_caller) caller_vector;

/* A handler that has not returned yet, and is a crash if it never does. */
struct open_trap {
    uint32_t handler; /* its first block; 0 if there is none */
    unsigned nesting; /* handlers on top of it, and on a Cortex-M also calls */
    bool is_fault;    /* an instruction is known to have caused it */
    bool cannot_end;  /* it has come to code that never returns */
    uint32_t branch;  /* the block that branched to `place`, if that holds no code; else 0 */
    struct trace_place place; /* where it came in */
    uint64_t time;
};

struct flow_thread {
    struct flow *flow;
    struct tracked_thread *tracked;
    const struct target_image *program; /* of a kernel's process, once it has run one */
    bool is_hidden, is_suspended;
    bool has_moved;              /* since the last flow_stop_if_asleep() */
    struct trace_walker *walker; /* from its first block in the trace */

    u32_vector queue;
    uint64_t queued_time, time;
    uint32_t held;      /* the block that began last, whose outcome is not known yet */
    uint32_t completed; /* of its instructions, if a cut said so; else WALKER_WHOLE_PIECE */
    uint32_t open_handlers;
    bool ended;        /* by --stop */
    bool reached_stop; /* it came to the stop symbol itself */

    struct open_trap trap;
    unsigned exception;     /* see flow_note_exception() */
    uint32_t computed_from; /* the last block seen to branch to a computed address */
    uint64_t computed_to;   /* that address, or where the thread has run straight on to */

    /* Until the trace starts: its callers, outermost first. */
    caller_vector callers;
    bool callers_are_complete;
};

struct flow {
    struct recording *recording;
    struct flow_options options;
    struct trace_builder *builder;
    struct flow_blocks blocks;
    VECTOR(struct flow_thread *) threads;
    struct map interrupted;    /* address -> how many handlers have yet to return there */
    uint64_t lookahead_budget; /* words that may still be read ahead, which keeps time linear */
    uint64_t interrupts, uncertain_interrupts;
    uint32_t task_count;
    bool started, stopped;
    uint64_t start_time, stop_time;
};

static inline const struct flow_block *block_of(const struct flow_thread *thread, uint32_t block)
{
    return &thread->flow->blocks.rows.items[block];
}

enum transition_kind {
    TRANSITION_UNDECIDED, /* until more of the queue has come */
    TRANSITION_ORDINARY,
    TRANSITION_ROUND, /* another round of a `rep` that has been counted */
    TRANSITION_HANDLER,
    TRANSITION_SIGNAL_RETURN,
};

/* How a thread got from the block that it holds to the next. */
struct flow_transition {
    enum transition_kind kind;
    uint32_t completed; /* instructions of the block that is held */
    bool resume_is_known;
    uint64_t resume; /* where the thread was going when a handler came */
};

/* `ahead` is the rest of the queue, from the next block on; `is_all` if no more will come. */
struct flow_transition flow_classify(struct flow_thread *thread, const uint32_t *ahead,
                                     size_t count, bool is_all);

/* As flow_advance(), but a start or a stop in the queue takes effect now. */
void flow_advance_past_marks(struct flow_thread *thread);

/* The thread has returned from an exception to this block, which may be a program's. */
void flow_enter_program(struct flow_thread *thread, const struct flow_block *block);
/* The place of an address that the held block leads to. The images only know which program is in
 * memory now, which is later. */
struct trace_place flow_locate(const struct flow_thread *thread, uint64_t address);
/* Ends the thread's part of the trace, though not the thread. */
void flow_close_walker(struct flow_thread *thread);

/* Takes a transition to the address `next`, before the trace has started. */
void flow_follow_callers(struct flow_thread *thread, const struct flow_transition *transition,
                         uint64_t next);

/* These look for crashes. Each transition that is new, or enters or leaves a handler, is to be
 * watched; on a Cortex-M with an open trap, every one. */
void flow_watch_traps(struct flow_thread *thread, const struct flow_transition *transition,
                      uint32_t next);
/* The thread's trace ends. */
void flow_end_traps(struct flow_thread *thread);

/* A handler has returned to an address. */
static inline void flow_note_return(struct flow_thread *thread, uint64_t address)
{
    struct map_entry *waiting = map_find(&thread->flow->interrupted, address);
    if (waiting && !--waiting->value)
        map_remove(&thread->flow->interrupted, address);
    if (thread->open_handlers)
        thread->open_handlers--;
}

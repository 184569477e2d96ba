/* One thread's part of a replay: its chunks, played a block at a time. */
#pragma once

#include "analysis/trace/replay_step.h"
#include "analysis/trace/stacks.h"

struct thread_cursor {
    const struct listed_chunk *first, *next, *end; /* `next` is the one to load */
    struct decoder *decoder;                       /* while a chunk is loaded */
    struct stacks stacks;
    struct replay_step step;
    uint64_t instruction, time;
    uint8_t entry;

    const struct trace_route *route; /* NULL between routes */
    uint32_t route_index, leg_index, edit_index;
    bool owes_transfer; /* the last step's branch has yet to act on the stack */

    /* The replay's: the lowest depth among steps that it left out, and for --focus and --ignore
     * the marks of the frames up to each depth. */
    uint32_t kept;
    VECTOR(uint8_t) marks;
};

/* What the cursors of a replay share. */
struct replay_tables {
    struct trace_catalogue catalogue;
    struct known_route *known;
    uint16_t *counts; /* each block's instructions */
    struct error *error;
};

enum thread_cursor_status {
    CURSOR_STEP,
    CURSOR_LATER,
    CURSOR_END
};

/* CURSOR_LATER: its time moved on, and it may be another thread's turn. */
enum thread_cursor_status thread_cursor_advance(struct thread_cursor *cursor,
                                                struct replay_tables *tables);

/* Makes `chunk` the next to be played. */
void thread_cursor_rewind(struct thread_cursor *cursor, const struct listed_chunk *chunk);
void thread_cursor_deinit(struct thread_cursor *cursor);

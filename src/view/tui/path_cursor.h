/*
 * A place on the recorded path of one thread, which moves an instruction at a time either way. It
 * holds a window of the path, and replays another when it reaches an edge.
 */
#pragma once

#include "analysis/trace/replay.h"

struct path_step {
    uint64_t instruction; /* the thread's count before the block */
    block_id block;
    uint32_t depth; /* of the stack */
};

struct path_cursor {
    struct recording *recording;
    thread_id thread;
    struct replay *replay;
    struct replay_extent extent;
    VECTOR(struct path_step) window;
    size_t step;     /* in the window */
    uint32_t offset; /* which instruction of its block */
};

/* Starts at the thread's first instruction. Closing is harmless after a failure, or on zeroes. */
MUST_CHECK struct error *path_cursor_open(struct path_cursor *cursor, struct recording *recording,
                                          thread_id thread);
/* Gives the damage that the replay met, if any. */
MUST_CHECK struct error *path_cursor_close(struct path_cursor *cursor);

void path_cursor_seek(struct path_cursor *cursor, uint64_t instruction);
/* `direction` is 1 or -1. Both give false, and stay where they are, at an end of the path. The
 * second goes to the nearer edge of the next block. */
bool path_cursor_move(struct path_cursor *cursor, int direction);
bool path_cursor_leave_block(struct path_cursor *cursor, int direction);

static inline const struct path_step *path_cursor_step(const struct path_cursor *cursor)
{
    return &cursor->window.items[cursor->step];
}

static inline uint64_t path_cursor_instruction(const struct path_cursor *cursor)
{
    return path_cursor_step(cursor)->instruction + cursor->offset;
}

/* Where an instruction of a block is. */
struct location path_location(const struct recording *recording, block_id block, uint32_t offset);

/* Replaces `callers` with locations, the nearest first. Tells whether there are more, not known. */
bool path_cursor_callers(struct path_cursor *cursor, u32_vector *callers);

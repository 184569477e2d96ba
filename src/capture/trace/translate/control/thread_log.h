/*
 * A thread's log, on its way from shared memory to its stream. The thread has a small buffer of its
 * own. When that fills it borrows a large one, which it swaps for another while the first is
 * copied.
 */
#pragma once

#include "capture/trace/translate/code/layout.h"
#include "capture/trace/translate/control/log_pool.h"
#include "capture/trace/translate/control/tracer.h"

struct thread_log {
    struct trace_stream *stream; /* NULL until the thread is first recorded */
    bool recorded;               /* else its log is thrown away */
    bool standing;               /* the stream has been told where the thread stands */

    /* The rest is there while the thread has a slot. */
    struct tracer *tracer;
    uint32_t tid;
    struct shared_state *state;
    struct log_pool *pool;
    struct log_buffer own, buffer;
    size_t passed; /* bytes of `buffer` that the stream has had */
};

/* Whole records that the thread has left behind, of which the stream lacks those from `first`. */
struct log_batch {
    struct log_buffer buffer;
    size_t first, end;
    bool borrowed;
};

static inline bool log_is_borrowed(const struct thread_log *log)
{
    return log->buffer.local != log->own.local;
}

/* Empties the buffer, whatever it holds. */
void log_reset(struct thread_log *log);
/* The same, and gives back a borrowed buffer. */
void log_return_buffer(struct thread_log *log);

/* Adds to the buffer of a thread that is not running. */
void log_append(struct thread_log *log, const void *bytes, size_t size);
/* Writes straight to the stream. */
void log_write(struct thread_log *log, const void *bytes, size_t size);

/* Passes on the log that ends with the byte at `last`, but for its `unfinished` bytes, and gives
 * those. NULL if `last` makes no sense, which ends the trace. */
const uint8_t *log_pass(struct thread_log *log, uint64_t last, unsigned unfinished);

/* For a thread that is not running: passes on its whole records, and moves the `unfinished` bytes
 * to the start of its own buffer. */
void log_move_home(struct thread_log *log, unsigned unfinished);

/* The same, but to a borrowed buffer, and the records are left for log_finish_batch(), so that the
 * thread can go on first. */
struct log_batch log_swap_buffer(struct thread_log *log, unsigned unfinished);
void log_finish_batch(struct thread_log *log, const struct log_batch *batch);

void log_enter(struct thread_log *log, struct trace_arrival arrival, fork_id fork);
/* Ends the stream. */
void log_close(struct thread_log *log);

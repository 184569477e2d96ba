/*
 * The calls of a trace that a reader wants, one thread after another. A program begins at `main`,
 * or with --focus at each call that was chosen, and depth counts from there. A call into a library
 * is one call, with whatever it calls back in the program directly below it.
 */
#pragma once

#include "analysis/trace/call_events.h"

struct call_outline;

/* As call_events_open() and its companions. With `whole`, start-up and libraries are kept too. */
MUST_CHECK struct error *call_outline_open(struct recording *recording, const struct filter *filter,
                                           thread_id thread, bool whole, struct progress *progress,
                                           struct call_outline **outline);
MUST_CHECK struct error *call_outline_close(struct call_outline *outline);
void call_outline_add_system_calls(struct call_outline *outline);
const struct call_event *call_outline_next(struct call_outline *outline);

struct last_call {
    function_id function;
    uint32_t depth;
    bool is_open; /* it had not ended when the thread did */
};

typedef VECTOR(struct last_call) last_call_vector;

/* Replaces `calls` with the last that a thread began, in order. It replays only the trace's end. */
MUST_CHECK struct error *call_outline_last(struct recording *recording, thread_id thread,
                                           size_t limit, last_call_vector *calls);

/*
 * A trace as functions that begin and end. Each coroutine of each thread nests on its own, and
 * every function that begins also ends, at the latest with its thread. A tail call ends one
 * function and begins another at the same depth. A PLT stub is part of the function that it leads
 * to. Under --focus and --ignore a call is given if a chosen instruction ran in it or below it, and
 * only those count towards `spent`; it still ends where and how it really did.
 */
#pragma once

#include "analysis/trace/replay.h"

enum call_event_kind {
    CALL_BEGIN,
    CALL_END,
    CALL_SYSTEM, /* a system call has returned; only after call_events_add_system_calls() */
};

enum call_event_flags {
    CALL_TAIL = 1 << 0,        /* it began, or ended, with a jump between functions */
    CALL_HANDLER = 1 << 1,     /* it began with a signal or an interrupt */
    CALL_UNDER_WAY = 1 << 2,   /* it had begun before the trace, or the chosen part of it */
    CALL_UNWOUND = 1 << 3,     /* it ended without returning: an exception, a longjmp */
    CALL_UNFINISHED = 1 << 4,  /* the trace ended first */
    CALL_ABOVE_FOCUS = 1 << 5, /* it is given only as a caller of what --focus or --call chose */
    CALL_RESOLVER = 1 << 6,    /* the loader's, which binds a function and then jumps to it */
};

struct call_event {
    uint8_t kind; /* enum call_event_kind */
    uint8_t flags;
    thread_id thread;
    uint32_t context;     /* as in struct replay_stack */
    uint32_t depth;       /* 0 is the outermost */
    function_id function; /* canonical, and never an inlined one */
    uint64_t instruction; /* the thread's count at this moment */
    uint64_t time;        /* as in struct replay_step */
    uint64_t spent;       /* at its end: instructions in it and its callees, on this coroutine */
    struct {
        uint32_t number;
        int64_t result;
        uint64_t duration; /* ns */
    } system;
};

struct call_events;

/* As replay_open() and its companions. */
MUST_CHECK struct error *call_events_open(struct recording *recording, const struct filter *filter,
                                          thread_id thread, struct progress *progress,
                                          struct call_events **events);
MUST_CHECK struct error *call_events_close(struct call_events *events);
void call_events_order_by_thread(struct call_events *events);
void call_events_add_system_calls(struct call_events *events);
void call_events_seek_tail(struct call_events *events, uint64_t branches);
const struct call_event *call_events_next(struct call_events *events);

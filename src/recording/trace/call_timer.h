/*
 * Pairs the stamps of one thread's log into timed calls. A call begins at its entry stamp and lasts
 * as long as its frame is on the shadow stack, so tail calls, recursion, exceptions and coroutines
 * need no rules of their own. The stamps only say what time it was.
 */
#pragma once

#include "recording/trace/shadow_stack.h"
#include "recording/trace/stamp.h"
#include "recording/trace/tick_scale.h"
#include "recording/trace/timings.h"

/* A thread's clocks at one moment. */
struct thread_clocks {
    uint64_t instruction;
    uint64_t ticks, paused;              /* as in a stamp */
    uint64_t time, lag, in_system_calls; /* ns; `lag` is `paused` */
};

struct open_call {
    struct thread_clocks began;
    struct thread_clocks left; /* when its coroutine was suspended, or its frame was unwound */
    uint64_t resumed_at;       /* an instruction */
    uint64_t suspended;        /* ticks */
    uint32_t function, depth, stack_pointer;
    uint8_t results; /* enum stamp_result */
    uint8_t argument_count, text_count;
    uint16_t has_text; /* a bit for each argument */
    uint64_t values[TIMED_ARGUMENT_LIMIT + TIMED_RESULT_LIMIT];
    struct buffer texts, gaps;
};

typedef VECTOR(struct open_call) open_call_vector;

/* All zeroes is ready for use. */
struct call_timer {
    open_call_vector open;    /* on the present coroutine, outermost first */
    open_call_vector dropped; /* their frames are gone, and the next stamp tells how */
    struct map suspended;     /* another coroutine -> its open_call_vector */
    uint32_t context;
    struct thread_clocks now; /* at the last stamp */
    struct tick_scale scale;
    uint64_t trigger;      /* ns, or 0 */
    uint64_t triggered_at; /* the end of the first call that took longer */
    struct buffer details;
    struct timings_writer output;
};

void call_timer_deinit(struct call_timer *timer);

/* `time` is the stamp's on the recording's clock; the thread has run `instruction` instructions. */
void call_timer_take(struct call_timer *timer, const union stamp *stamp, uint64_t time,
                     const struct context *stack, uint64_t instruction);

static inline bool call_timer_is_idle(const struct call_timer *timer)
{
    return !timer->open.count && !timer->suspended.count;
}

/* The stack has changed other than by a plain call or return. */
void call_timer_follow_edit(struct call_timer *timer, struct stack_edit edit,
                            const struct context *stack, uint64_t instruction);

/* The thread's trace ends. */
void call_timer_finish(struct call_timer *timer, uint64_t time, uint64_t instruction);

/*
 * The raw log: what an engine, or the code that it generates, writes for one thread. It is cheap to
 * write and is never stored: the sink works out the call stack from it and encodes it afresh.
 * It is 32-bit words. A thread is always at a fork, and each record is one of:
 *
 *     head                 a route of that fork ran: see log_head(). Then come
 *       stack pointer      one for each taken call in the route, in order, if the sink was created
 *                          with `stack_pointers`: its low half, just after the call
 *       fork               only if the route has no `next`
 *
 *     LOG_KERNEL  time     back from the kernel, at the same fork; the time takes two words
 *     LOG_STACK   sp       the stack pointer was loaded, and this is its low half
 *     a stamp              see stamp.h
 *
 * A head says how long its record is and names the route outright, so a reader can look ahead and
 * fetch the rows that it will need. A large program's rows are far larger than the CPU's caches.
 *
 * The path alone cannot tell which of two coroutines was resumed, or which level of a recursion an
 * exception or a longjmp landed in. So calls give the place of their frame, and an instruction that
 * sets the stack pointer from anything but itself or the frame pointer (mov rsp,r8; pop rsp; xchg;
 * not push, add, sub, and, leave or lea rsp,[rbp-8]) ends its route and is followed by LOG_STACK.
 * The sink acts on it at the next call, return or indirect jump.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    LOG_WORD_SIZE = sizeof(uint32_t),
    LOG_LENGTH_BITS = 5,
    LOG_ROUTE_LIMIT = 1 << (32 - LOG_LENGTH_BITS),
};

/* `length` is how many words follow. */
static inline uint32_t log_head(uint32_t route, unsigned length)
{
    return route << LOG_LENGTH_BITS | length;
}

static inline uint32_t log_head_route(uint32_t head)
{
    return head >> LOG_LENGTH_BITS;
}

static inline unsigned log_head_length(uint32_t head)
{
    return head % (1 << LOG_LENGTH_BITS);
}

/* The heads of no route. */
enum log_event {
    LOG_STACK = 1,
    LOG_KERNEL = 2,
};

/* How a thread came to an instruction other than from the one before. Stored: the values never
 * change. */
enum trace_entry {
    ENTRY_NONE = 0,
    ENTRY_START = 1,     /* its first instruction, or the first that was traced */
    ENTRY_KERNEL = 2,    /* back from a system call, or sent elsewhere by the kernel */
    ENTRY_HANDLER = 3,   /* a signal, interrupt or fault: a frame on top of what it interrupted */
    ENTRY_SIGRETURN = 4, /* back from the innermost handler, by way of the kernel */
    ENTRY_GAP = 5,       /* what came before was not seen; nothing is known of the callers */
    ENTRY_COUNT,
};

/* Whether an entry counts as a call, if it leads to a function's first instruction. */
static inline bool trace_entry_may_begin_function(unsigned entry)
{
    return entry == ENTRY_START || entry == ENTRY_HANDLER || entry == ENTRY_GAP;
}

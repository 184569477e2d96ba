/*
 * The raw log: what an engine, or the code that it generates, writes for one thread. It is cheap to
 * write and is never stored: the sink works out the call stack from it and encodes it afresh.
 * Numbers are little-endian and unaligned. A thread is always at a fork, and each record is one of:
 *
 *     u8 choice                below LOG_FIRST_EVENT: that route of the fork ran. Then come
 *       u32 stack pointer      one for each taken call in the route, in order, if the sink was
 *                              created with `stack_pointers`: its low half, just after the call
 *       u32 fork               only if the route has no `next`
 *
 *     LOG_KERNEL  u64 time     the thread came back from the kernel, and is at the same fork
 *     LOG_STACK   u32 sp       the stack pointer was loaded, and this is its low half
 *     LOG_FORK    u32 fork     the thread moves to another fork at the same address
 *
 * The path alone cannot tell which of two coroutines was resumed, or which level of a recursion an
 * exception or a longjmp landed in. So calls give the place of their frame, and an instruction that
 * sets the stack pointer from anything but itself or the frame pointer (mov rsp,r8; pop rsp; xchg;
 * not push, add, sub, and, leave or lea rsp,[rbp-8]) ends its route and is followed by LOG_STACK.
 * The sink acts on it at the next call, return or indirect jump.
 */
#pragma once

#include <stdbool.h>

enum log_code {
    LOG_FIRST_EVENT = 0xf0, /* so a fork has at most this many routes */
    LOG_KERNEL = 0xf0,
    LOG_STACK = 0xf1,
    LOG_FORK = 0xf2,
};

enum {
    LOG_KERNEL_SIZE = 9,
    LOG_STACK_SIZE = 5,
    LOG_FORK_SIZE = 5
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

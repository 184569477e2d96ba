/* Places in code that tell something about a stack: calls, and the entries where stacks begin. */
#pragma once

#include "binary/symbols/symbols.h"
#include "unwind/code_flow.h"

/* Whether the bytes before an address are a call. */
bool landmark_follows_call(const struct code_view *code, uint64_t address);

/* A bit for each register that those bytes, read as a call, could have called through. */
uint64_t landmark_called_through(const struct code_view *code, uint64_t address);

/* Whether an address is in the few straight instructions from a program's entry point. */
bool landmark_is_process_entry(const struct code_view *code, uint64_t entry, uint64_t address);

/* Whether a return address leads straight into a system call that cannot return: the stub that
 * starts a thread, and ends it afterwards. */
bool landmark_is_thread_entry(const struct code_view *code, uint64_t address);

/* Whether an address lies where a function has loaded another stack's pointer, and has yet to push
 * the address that it will return to there. glibc's swapcontext() has no unwind rule for that. */
bool landmark_is_between_stacks(const struct code_view *code, struct address_range function,
                                uint64_t address);

/* Whether a return address that follows no call is a stub that cannot return, of the kind that
 * makecontext() and its like plant beneath a coroutine. */
bool landmark_is_coroutine_entry(const struct code_view *code, uint64_t address);

/* Whether a function leaves only by returning from an exception. */
bool landmark_only_handles_exceptions(const struct binary *binary, const struct symbol *function);

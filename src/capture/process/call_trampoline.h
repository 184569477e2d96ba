/*
 * Has an x86-64 thread finish an interrupted system call by itself. A trampoline in the padding of
 * its code makes the parts that are left, which it finds on the thread's stack below the red zone.
 * It then adds up their results, restores every register, and goes on after the program's call.
 */
#pragma once

#include "capture/process/call_remainder.h"
#include <sys/user.h>

/* Where the data of a remainder must end, for a thread with the program's own registers. */
uint64_t call_trampoline_data_end(const struct user_regs_struct *registers);

/* Changes the registers of a stopped thread to those of one whose first part was interrupted. So
 * the kernel makes that part, unless a handler runs first. False if there is no room. */
bool call_trampoline_enter(uint32_t tid, struct user_regs_struct *registers,
                           const struct call_remainder *remainder, uint64_t began);

/* The reverse, if the thread is in a part: it stands after the program's call, with what was done
 * so far or else EINTR. orig_rax is -1 if the call has come to its end. */
bool call_trampoline_leave(uint32_t tid, struct user_regs_struct *registers, uint64_t *began);

/* Whether the thread is in a part. It reads memory only if the pc is at the right place in its
 * page. */
bool call_trampoline_holds(uint32_t tid, uint64_t pc);

void call_trampoline_find_caller(uint32_t tid, uint64_t *pc, uint64_t *sp);

/*
 * The recorder's part in timing a thread: its pauses, and the stamps that it cannot write itself.
 *
 * A pause begins when the thread asks for something or a ptrace stop is noticed. A thread that then
 * waits in the runtime ends the pause itself, so that the time to wake it is counted too;
 * otherwise thread_resume() does.
 */
#pragma once

#include "capture/trace/translate/control/thread.h"

void timing_note_stop(const struct translated_thread *thread);
/* It is put back into a system call, which may have begun before the trace did. */
void timing_note_restart(const struct translated_thread *thread);

/* These three are for a thread whose whole log has been passed on. */
void timing_stamp_moment(struct translated_thread *thread);
void timing_stamp_system_call(struct translated_thread *thread, uint64_t result);
/* A handler is entered, and `registers` are those that it interrupted. */
void timing_stamp_interrupted_call(struct translated_thread *thread,
                                   const struct user_regs_struct *registers);

/* The same for a thread that asks as it comes back from the kernel. */
void timing_append_system_call(struct translated_thread *thread);

/* The thread asks, and its log ends with an entry stamp whose head is `length`. */
void timing_serve_entry(struct translated_thread *thread, uint64_t pc, unsigned length);

/*
 * Letting threads go. Each leaves as soon as it has stopped, and the last of an address space takes
 * footfall's memory out of it. Since that one might exit instead of stopping, the latest to have
 * stopped is held back until another takes its place.
 *
 * A thread in a call that the kernel does not restart exactly waits for all the others. While any
 * is traced, a signal that the program ignores is still sent, and could interrupt that call.
 */
#pragma once

#include "capture/trace/translate/control/space.h"

/* Of a thread that is stopped outside the cache. */
void release_thread(struct translated_thread *thread, struct user_regs_struct *registers);

/* Whether the others that are leaving have gone, or have had long enough. */
bool release_may_be_last(const struct translated_thread *thread);

/* Its state makes no sense: nothing can be done for it but to detach. */
void release_lost_thread(struct translated_thread *thread, int signal);

/* Lets go of the threads that were held back, if they may go. Call it when a space loses one. */
void release_held_threads(struct translated_space *space);

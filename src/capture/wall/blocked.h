/*
 * Sights a blocked thread without waking it. /proc gives the stack pointer and pc with which it
 * entered the kernel, and its stack is copied from its memory. The copy is good if the scheduler's
 * counters show that the thread did not run meanwhile.
 */
#pragma once

#include "capture/wall/watch.h"

struct blocked_reader *blocked_reader_create(void);
void blocked_reader_destroy(struct blocked_reader *reader);

/* Fills thread->standing. False if the thread woke or ended first. `state` is the letter in its
 * `stat`, and thread->sheet.last must have been read before that. */
bool blocked_sight(struct watch *watch, struct watched_thread *thread, char state);

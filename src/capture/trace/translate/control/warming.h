/*
 * The first use of each page of the log and the cache is a page fault, which would make some timed
 * call look slow. So with --timed a thread touches new pages while it is paused anyway.
 */
#pragma once

#include "capture/trace/translate/control/space.h"

/* Just before the thread gets its answer. */
void warming_prepare(struct translated_thread *thread);

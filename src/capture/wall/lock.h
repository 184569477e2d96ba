/* Tells what kind of lock a futex is part of, what it is called and who holds it. */
#pragma once

#include "capture/wall/wait_site.h"

/* Appends "mutex table_lock", "condition variable 0x5581c0", ... and sets the thread's
 * `holder_address`. */
void lock_describe(const struct wait_site *site, struct buffer *text);

/* Call it for each sample: a lock can change hands many times while one waiter sleeps. */
void lock_read_holder(struct wall *wall, const struct wall_thread *waiter, bool has_stood_still,
                      struct sample *sample);

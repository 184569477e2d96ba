/* Tells what kind of lock a futex is part of, what it is called and who holds it. */
#pragma once

#include "capture/wall/cause.h"

/* Appends "mutex table_lock", "condition variable 0x5581c0", ... and sets the holder. */
void lock_describe(const struct wait_site *site, struct buffer *text);

/* Reads the holder again: a lock can change hands many times while one waiter sleeps. */
void lock_update_holder(struct watch *watch, struct watched_thread *thread);

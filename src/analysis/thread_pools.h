/* Threads whose names differ only in their last number, such as worker-1 and worker-2, are a pool.
 */
#pragma once

#include "recording/model/recording.h"

/* Gives a string for each thread: its pool's name, such as "worker-*", or else its own. */
void thread_pools_name(struct recording *recording, u32_vector *names);

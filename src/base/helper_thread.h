/* A thread that takes no signals but its own faults, so that they reach the one that waits for
 * them. */
#pragma once

#include "base/common.h"
#include <pthread.h>

/* Gives 0 or an errno value. */
int helper_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);

/*
 * Keeps a command that footfall starts off the terminal while the full screen is in use. Between
 * the first two calls, whichever standard descriptors are the terminal lead elsewhere, for the
 * command to inherit: input to /dev/null, and output to a pipe. What comes out of the pipe is held
 * until held_output_release(), and passed on from then.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <pthread.h>

/* All zeroes holds nothing, and is good for every call. */
struct held_output {
    bool running;
    int saved[3]; /* the standard descriptors while they lead elsewhere, else -1 */
    int pipe, terminal;
    int control[2]; /* a byte releases the output, and its end stops the thread */
    pthread_t thread;
};

MUST_CHECK struct error *held_output_init(struct held_output *held);
void held_output_restore_descriptors(struct held_output *held);
void held_output_release(struct held_output *held);
/* Passes on what has come so far. */
void held_output_deinit(struct held_output *held);

/*
 * Starts a command in two steps, so that a capture can attach to its process before the command's
 * first instruction. It gets the descriptors, signal state and limits that footfall was given.
 */
#pragma once

#include "base/error.h"
#include <sys/types.h>

/* All zeroes is no command. */
struct launch {
    pid_t pid;
    char *path; /* of the program, as found on PATH */
    bool released, ended;
    int wait_status;
    int gate;   /* the child waits for a byte on this, and exits if it closes instead */
    int report; /* carries errno if exec fails */
};

/* Searches PATH as exec does. The caller frees `*path`, also after an error. */
MUST_CHECK struct error *launch_find_program(const char *name, char **path);

/* Fails as `env` would if the program is not found or not executable. Call it before changing
 * signal masks or limits, or starting threads. */
MUST_CHECK struct error *launch_prepare(struct launch *launch, char *const *arguments);
/* A command that was never released exits without having run. */
void launch_deinit(struct launch *launch);

/* Lets the child exec, and does not wait for that: a tracer must be free to handle its stops. */
void launch_release(struct launch *launch);

/* Why exec failed, if it did. Call it once the child has ended or called exec. */
MUST_CHECK struct error *launch_check_exec(struct launch *launch);

/* Reaps the command if it has ended, and tells whether it has. Not for a process under ptrace. */
bool launch_poll(struct launch *launch);
void launch_set_ended(struct launch *launch, int wait_status);

/* As a shell gives it: 128+N for signal N. 0 with no command. */
int launch_exit_code(const struct launch *launch);

/*
 * --repeatable. A count of instructions moves with the addresses of the stack and the heap, which
 * choose paths in string functions and hash tables, and with the environment, which the loader and
 * getenv() walk through. So addresses are fixed, the environment is padded to a fixed size and
 * number of variables, and tracing starts after the loader.
 */
#pragma once

#include "capture/launch.h"

/* As launch_prepare(). Clears `*fixes_addresses` where a sandbox forbids that. */
MUST_CHECK struct error *repeatable_prepare(struct launch *launch, char *const *arguments,
                                            bool *fixes_addresses);

/* The function to start tracing at, or NULL for the first instruction. */
const char *repeatable_choose_start(const char *program);

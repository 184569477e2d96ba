/*
 * CPython's threads and frames. A thread's state is found by where its frames are anchored, which
 * needs no thread id: 3.10 keeps none, and a later version's is that of its own pid namespace.
 */
#pragma once

#include "capture/runtime/python_layout.h"
#include "capture/runtime/runtime.h"

/* The addresses are those of _PyRuntime and PyCode_Type in the process. */
struct runtime *python_create(memory_gatherer *gather, const struct python_layout *layout,
                              uint64_t state, uint64_t code_type);

/*
 * A language runtime inside a process, whose functions the native stack does not show. There are
 * two sorts. An interpreter keeps frames of its own on the heap, which are read when the thread is
 * sampled and then put among the native ones. A JIT's frames are on the native stack, and it says
 * how to unwind and name them. To add a runtime, register a `struct runtime_kind`.
 */
#pragma once

#include "base/error.h"
#include "base/registry.h"
#include "binary/binary.h"
#include "capture/runtime/memory_cache.h"
#include "unwind/unwind.h"

/* A function of the runtime's language. It lasts as long as its runtime. */
struct runtime_function {
    char *name, *file;
    uint32_t line;
};

struct runtime_frame {
    const struct runtime_function *function;
    uint32_t position; /* in the function, for `line_of` */
    uint64_t anchor;   /* an address within the native frame that runs this one */
};

/* An interpreter's frames of one thread at one moment. */
struct runtime_stack {
    VECTOR(struct runtime_frame) frames; /* leaf first */
    const char *thread_name;             /* or NULL; it lasts as long as the runtime */
};

/* Where a runtime lies in a process. */
struct runtime_site {
    struct binary *binary;
    uint64_t bias;
    uint32_t tid; /* of a live thread */
    memory_gatherer *gather;
};

/* Each kind's own state begins with this. One thread at a time uses it. */
struct runtime {
    const struct runtime_kind *kind;
    struct memory_cache memory;
};

struct runtime_kind {
    const char *name;
    /* Is asked about every binary, so it must be quick. */
    bool (*recognizes)(struct binary *binary);
    /* Fails for a version that is not known. Gives NULL if the runtime has not started yet. */
    struct error *(*open)(const struct runtime_site *site, struct runtime **runtime);
    void (*close)(struct runtime *runtime);

    /* An interpreter has the rest of these, down to `lock_at`. */

    /* Reads the frames of the thread whose native stack is in `stack`, which is not running. False
     * if they changed meanwhile, or made no sense; then there are none. */
    bool (*read_stack)(struct runtime *runtime, uint32_t tid, struct address_range stack,
                       struct runtime_stack *result);
    uint32_t (*line_of)(const struct runtime_function *function, uint32_t position);
    /* The native function that runs the frames. */
    const char *loop_symbol;
    /* Whether code of its binary is the interpreter's, and not that of a program that embeds it. */
    bool (*owns_code)(struct binary *binary, uint64_t address);
    /* The name of the runtime's own lock that a futex is part of, or NULL. It sets the thread that
     * holds it, or 0. */
    const char *(*lock_at)(struct runtime *runtime, uint64_t address, uint32_t *holder);

    /* A JIT has these. Both are asked about any code that has no file. */

    /* False leaves the frame to the unwinder's own ways. */
    bool (*find_rule)(struct runtime *runtime, struct frame_state *state, bool is_return,
                      struct frame_rule *rule);
    /* NULL if the code is not the runtime's. */
    const struct runtime_function *(*function_of)(struct runtime *runtime,
                                                  const struct unwind_input *input,
                                                  const struct unwind_frame *frame);
};

/* REGISTRY_ADD(runtime_kind, python_runtime); */
REGISTRY_DECLARE(runtime_kind);

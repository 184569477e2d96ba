/*
 * From registers and a way to read memory to frames, on any CPU of arch/arch.h. The unwinder does
 * not know where they came from: a perf sample, a blocked thread, a GDB stub or a file.
 *
 * Each step takes the first of these that applies: call frame information (.eh_frame or
 * .debug_frame); a JIT's own account; on x86 and AArch64, a rule worked out from the function's
 * instructions; the frame pointer. A step of the last two kinds counts only if it lands just after
 * a call.
 */
#pragma once

#include "base/vector.h"
#include "unwind/frame_state.h"
#include "unwind/rule.h"

struct binary;

enum {
    UNWIND_FRAME_LIMIT = 65536
};

/* A stretch of executable memory. */
struct unwind_code {
    uint64_t start, end;   /* at run time */
    uint64_t bias;         /* an address at run time, less the same address in the binary */
    struct binary *binary; /* NULL for code with no file. It must outlive the unwinder. */
    uint32_t tag;          /* the caller's own, copied into each frame */
};

/* A JIT's own account of its frames. `find` is false where it has none. */
struct generated_rules {
    bool (*find)(void *context, struct frame_state *state, bool is_return, struct frame_rule *rule);
    void *context;
};

struct code_finder {
    /* False if no code is mapped at the address. */
    bool (*find)(void *context, uint64_t address, struct unwind_code *code);
    void *context;
    /* Optional: copies code that has no binary, and gives how many bytes it could. Without it, a
     * JIT's function that has not yet set up its frame, or has left it, loses its caller. */
    size_t (*read)(void *context, uint64_t address, void *bytes, size_t size);
    const struct generated_rules *generated; /* or NULL */
};

struct unwind_frame {
    uint64_t pc;            /* at run time, without a Thumb bit or a pointer signature */
    uint64_t stack_pointer; /* in this frame, or in the nearest callee where that is known */
    uint64_t frame_pointer; /* or 0 if it is not known */
    uint64_t bias;          /* these two are its unwind_code's, or 0 if it is in none */
    uint32_t tag;
    bool is_return; /* a return address, rather than an instruction that was interrupted */
};

typedef VECTOR(struct unwind_frame) unwind_frame_vector;

/* Holds the rules that it has worked out. It belongs to one thread at a time. */
struct unwinder;

struct unwinder *unwinder_create(void);
void unwinder_destroy(struct unwinder *unwinder);

/* Replaces `frames` with the stack, leaf first, and tells why it ends where it does. There is
 * always at least the leaf. */
enum stack_end unwinder_walk(struct unwinder *unwinder, const struct unwind_input *input,
                             const struct code_finder *finder, unwind_frame_vector *frames);

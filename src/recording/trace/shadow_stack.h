/*
 * Follows one thread's call stack while it is recorded. Nearly every call pushes a frame and nearly
 * every return pops one; this decides what the others mean, and says so as an edit, so that replay
 * needs no guesswork.
 *
 * Where the engine gives stack pointers, each frame knows its slot in the real stack. A stack
 * pointer that is loaded then lies just above a frame of this stack (longjmp, an exception), or of
 * one that was suspended (a coroutine resumes), or of none (a coroutine begins). Without them, only
 * return addresses and functions can tell. Addresses and stack pointers are their low 32 bits
 * throughout.
 */
#pragma once

#include "base/map.h"
#include "recording/trace/stored.h"

enum {
    UNWOUND_BY_PATH_LIMIT = 4096 /* frames that one transfer can end, without stack pointers */
};

struct live_frame {
    uint32_t frame;   /* as it is stored */
    uint32_t address; /* where it returns to; 0 if that is not known */
    uint32_t slot;    /* the frames that it calls lie below this */
    uint32_t outer;   /* it has ended once the stack pointer is above this */
    uint32_t hash;    /* of this frame and those beneath it; whoever pushes it need not say */
};

static inline uint32_t stack_hash_after(uint32_t hash, uint32_t frame)
{
    return (hash + frame) * 0x9e3779b1U;
}

/* One stack of frames: the thread's own, or a coroutine's. */
struct context {
    VECTOR(struct live_frame) frames; /* items[0] is no frame: it spares a test for emptiness */
    uint32_t id;
    uint32_t handlers; /* at least as many as there are interruptions among the frames */
    bool cut;
    uint64_t suspended_at; /* the shadow stack's count of switches */
    uint64_t mentioned_in; /* the encoder's: the last chunk that holds its frames */
};

struct shadow_stack {
    struct context *current;
    struct map suspended;    /* by the place of the top frame; by id without stack pointers */
    uint64_t last_suspended; /* such a key */
    bool has_stack_pointers;
    bool began_inside; /* so a coroutine that is new to the trace may not be at its start */
    bool loaded;       /* `loaded_pointer` waits for the next transfer */
    uint32_t loaded_pointer;
    uint32_t next_id;
    uint64_t switches;
};

/* First to shadow->current if `switched`, then `pops` frames off, then `push` on unless 0. */
struct stack_edit {
    bool switched;
    uint32_t pops, push;
};

enum transfer_kind {
    TRANSFER_CALL,
    TRANSFER_RETURN,
    TRANSFER_JUMP, /* an indirect one */
    TRANSFER_EXCEPTION_RETURN,
};

struct transfer {
    enum transfer_kind kind;
    block_id block;
    uint32_t after;               /* the address that follows the instruction */
    uint32_t target;              /* 0 if it is not known */
    uint32_t stack_pointer;       /* after a call */
    uint32_t frames_above_target; /* if it lands inside a function that is on the stack; or 0 */
    bool lands_after_call;        /* so the target has callers; needed only after a load */
    bool thumb;                   /* where an ordinary return also ends a handler */
};

void shadow_stack_init(struct shadow_stack *shadow, bool has_stack_pointers);
void shadow_stack_deinit(struct shadow_stack *shadow);

void shadow_stack_push(struct shadow_stack *shadow, struct live_frame frame);
void shadow_stack_copy(struct shadow_stack *shadow, const struct shadow_stack *from);

struct stack_edit shadow_stack_transfer(struct shadow_stack *shadow,
                                        const struct transfer *transfer);
/* The kernel ended the innermost handler. `stack_pointer` is 0 if it is not known. */
struct stack_edit shadow_stack_leave_handler(struct shadow_stack *shadow, uint32_t stack_pointer);
/* Begins a stack whose callers are not known. */
struct stack_edit shadow_stack_lose_track(struct shadow_stack *shadow);

/* Whether one stack pointer is below another, given that they are less than 2 GB apart. */
static inline bool stack_is_below(uint32_t first, uint32_t second)
{
    return (int32_t)(first - second) < 0;
}

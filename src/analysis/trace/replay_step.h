/* What a replay yields: one block that ran, and its callers. */
#pragma once

#include "recording/model/recording.h"
#include "recording/trace/trace_log.h"

struct replay_step {
    thread_id thread;
    block_id block;       /* all of its instructions ran: see trace_block_code() */
    block_id next;        /* begins where the thread went on to; none if that is not known */
    bool taken;           /* its last instruction is a branch, to `next` */
    uint8_t entry;        /* enum trace_entry: how the thread came to the block */
    uint64_t instruction; /* how many the thread had run before it */
    uint64_t time;        /* the last that was logged: at a kernel entry, and every few ms */
};

/* The callers of a step, outermost first. */
struct replay_stack {
    const uint32_t *frames; /* for replay_frame_location() */
    uint32_t depth;
    uint32_t kept;    /* how many of them have stayed in place since the thread's previous step */
    uint32_t context; /* which coroutine of the thread; 0 is the first */
    bool cut;         /* it has more callers, which are not known */
};

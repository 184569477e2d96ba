/*
 * The part of a stack that the kernel could not copy, read a moment later with no stop.
 *
 * At first it is read when the sample is unwound, some milliseconds late. That shows which pages
 * the thread's stack needs, and from then on those are copied within microseconds of each sample
 * (see snapshot_readers.h). Either way, the outer part is joined to the kernel's copy only if the
 * copy's outer return addresses are still in place.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "unwind/unwind.h"
#include <pthread.h>

enum {
    STACK_PAGE_SIZE = 4096
};

/* Pages of one thread's stack. All zeroes is none. */
struct stack_pages {
    u64_vector addresses; /* in rising order */
    struct buffer bytes;
    bool is_exact; /* the thread had not run on since the sample */
};

void stack_pages_deinit(struct stack_pages *pages);

/* All zeroes is an empty one. */
struct outer_stacks {
    pthread_mutex_t lock; /* of `threads`, which the recording's thread alone changes */
    struct map threads;   /* tid -> the pages that it needs */

    /* Of the sample that is being unwound. */
    uint32_t tid;
    const struct stack_pages *pages;
    bool is_strict;
    bool is_exact;     /* all that was read of it so far */
    u64_vector needed; /* addresses of pages */
    const uint8_t *page;
    uint64_t page_address;
    uint8_t late_page[STACK_PAGE_SIZE];
};

void outer_stacks_deinit(struct outer_stacks *outer);

/* Any thread may call this, as soon after the sample as it can. False if no pages are needed. */
bool outer_stacks_copy(struct outer_stacks *outer, uint32_t tid, const struct unwind_input *input,
                       struct stack_pages *pages);

/* A sample is unwound between these two. `pages` are those that were copied for it, if any. With
 * `strict`, a single return address is no overlap: many callers can lead to one call. */
void outer_stacks_begin(struct outer_stacks *outer, uint32_t tid, const struct stack_pages *pages,
                        bool strict);
void outer_stacks_end(struct outer_stacks *outer, const struct unwind_input *input);

/* A stack_extender, whose context is the struct outer_stacks. */
bool outer_stacks_extend(void *context, const unwind_frame_vector *frames,
                         struct unwind_input *input);

/* The thread has exited or called exec. */
void outer_stacks_forget(struct outer_stacks *outer, uint32_t tid);

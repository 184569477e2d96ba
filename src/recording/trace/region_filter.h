/*
 * For --inside: stands between the sink and its worker, and passes on only what runs in a region's
 * functions or below them. A visit begins at a block of such a function, and ends when the stack is
 * shallower than it was then. So it takes in tail calls and recursion, and ends at an exception or
 * a longjmp too. Each coroutine has visits of its own.
 *
 * The filter follows every call itself. Where a visit begins or ends within a route, it adds a
 * route for that part, and it gives the worker the callers afresh at each visit.
 */
#pragma once

#include "recording/trace/work_item.h"

struct region_filter;

/* Takes what is passed on. It must first send the rows that are new. */
typedef void region_output(void *context, const struct work_item *item, const void *payload);

struct region_filter *region_filter_create(struct recording *recording,
                                           const struct trace_sink_options *options,
                                           region_output *output, void *context);
void region_filter_destroy(struct region_filter *filter);

/* Give it every item that brings rows, and any others. */
void region_filter_add_rows(struct region_filter *filter, const struct work_item *item,
                            const void *payload);

struct filtered_thread {
    struct shadow_stack shadow;
    fork_id fork;
    uint64_t time;
    /* A visit's floor is the size of its context's `frames` when it began, and 0 is no visit. */
    size_t floor;
    uint32_t context;        /* to which `floor` belongs */
    struct map other_floors; /* of the suspended contexts, by id */
    bool passing;            /* the worker has followed it up to here */
};

void filtered_thread_init(struct filtered_thread *thread, const struct region_filter *filter);
void filtered_thread_deinit(struct filtered_thread *thread);
void filtered_thread_inherit(struct filtered_thread *child, const struct filtered_thread *parent);

/* Takes an item of one thread. */
void region_filter_take(struct region_filter *filter, struct filtered_thread *thread,
                        const struct work_item *item, const void *payload);

/*
 * A chunk of totals says how often each route ran under each stack in some of a thread's trace
 * chunks. It adds nothing to the trace, but a view that only sums need not replay those chunks.
 * docs/trace-format.md specifies it.
 */
#pragma once

#include "base/cursor.h"
#include "recording/model/recording.h"
#include "recording/trace/stored.h"

/* Stored: the values never change. */
enum totals_code {
    TOTAL_ROUTE = 0,
    TOTAL_BLOCK = 1, /* one that did not branch */
    TOTAL_TAKEN_BLOCK = 2,
    TOTAL_STOP = 3,      /* as STORED_STOP: the block was reached, and did not run */
    TOTAL_LAST_STOP = 4, /* the same, as the last thing in the last of the chunks */
    TOTALS_TIME = 5,
    TOTALS_ROOT = 6,
    TOTALS_PUSH = 7,
    TOTALS_POP = 8,
};

/* How a thread came to a route or a block. */
enum {
    TOTAL_FROM_NOTHING = 0, /* neither a call nor a jump */
    TOTAL_FROM_ENTRY = 1,   /* see trace_entry_may_begin_function() */
    TOTAL_FROM_BLOCK = 2,   /* plus the block whose call or jump it took */
};

struct totals_head {
    thread_id thread;
    uint64_t chunk_count;  /* the last so many of the thread's that come before it in the file */
    uint64_t instructions; /* of those */
    uint64_t origin;       /* the time from which its slices count */
};

void totals_head_write(const struct totals_head *head, struct buffer *bytes);
/* False if it is damaged or in an encoding from a later version. */
bool totals_head_read(const struct chunk *chunk, struct totals_head *head);

/* Totals are kept apart by slices of time, which double in size as a trace grows so that it never
 * needs more than TIMELINE_SLICES. Each lies within one slice of any later size. */
enum {
    TIMELINE_SLICES = 128,
    SHORTEST_TOTALS_SLICE = 1 << 26, /* ns */
};

static inline uint64_t totals_slice_size(uint64_t elapsed)
{
    uint64_t size = SHORTEST_TOTALS_SLICE;
    while (size <= elapsed / TIMELINE_SLICES)
        size *= 2;
    return size;
}

/* The reader trusts nothing: whatever it gives refers to rows that exist. */
struct totals_reader {
    const struct trace_tables *tables;
    struct cursor body;
};

struct totals_record {
    enum totals_code code;
    uint64_t value; /* a route, a block, a time, whether the stack is cut, a frame or a count */
    uint32_t from;  /* of a total */
    uint64_t count; /* of a total */
};

/* False at the end, which was damage if reader->body.failed. */
bool totals_reader_next(struct totals_reader *reader, struct totals_record *record);

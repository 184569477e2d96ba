/*
 * The stored log, which the encoder and the decoder must see alike. docs/trace-format.md specifies
 * it. A route takes one byte: its number in the fork that the route before it names, or, where that
 * names none, among the routes that were seen after the same site. The site of a return is the call
 * that a small predictor pairs it with. The predictor only saves space: the real call stack follows
 * calls and returns, and the log spells out each departure from that as an edit.
 */
#pragma once

#include "recording/file/chunk.h"
#include "recording/model/trace_tables.h"
#include "recording/trace/trace_log.h"
#include <string.h>

enum stored_code {
    STORED_FIRST_EVENT = 0xf0,
    STORED_WIDE = 0xf0,  /* a link whose number is too large for a byte */
    STORED_ROUTE = 0xf1, /* a route by its id */
    STORED_ENTRY = 0xf2, /* enum trace_entry: how the next route was reached */
    STORED_TIME = 0xf3,  /* ns since the last time */
    STORED_STOP = 0xf4,  /* the block that the last route led to, where no route says so */
    STORED_EDIT = 0xf5,  /* a change to the call stack */
};

enum stored_edit_flags {
    EDIT_SWITCHES = 1,
    EDIT_HAS_FRAMES = 2,
    EDIT_CUT = 4
};

enum {
    STORED_ENCODING = 1,
    STACK_DEPTH_LIMIT = 1 << 22
};

/* A frame is the block of its call, or the block before which a handler interrupted. */
static inline uint32_t frame_of_call(block_id block)
{
    return block << 1;
}

static inline uint32_t frame_of_interruption(block_id block)
{
    return block << 1 | 1;
}

static inline block_id frame_block(uint32_t frame)
{
    return frame >> 1;
}

static inline bool frame_is_interruption(uint32_t frame)
{
    return frame & 1;
}

static inline bool frame_is_call(uint32_t frame)
{
    return frame && !frame_is_interruption(frame);
}

/* A site is a block's last instruction, or the return to just after it. */
static inline uint32_t site_of(block_id block, bool returned)
{
    return block << 1 | returned;
}

/* What a trace chunk says of itself without being decompressed. */
struct trace_head {
    thread_id thread;
    uint64_t first_instruction, instructions;
    uint64_t first_branch, branches;
    uint64_t start_time, end_time;
};

void trace_head_write(const struct trace_head *head, struct buffer *bytes);
/* False if it is damaged or in an encoding from a later version. */
bool trace_head_read(const struct chunk *chunk, struct trace_head *head);

enum {
    PREDICTOR_SIZE = 1024,
    PREDICTOR_PUSHES = 4
};

enum successor {
    SUCCESSOR_UNKNOWN = 0, /* these facts are not worked out yet */
    SUCCESSOR_FORK,        /* `site` means nothing */
    SUCCESSOR_LINK,
    SUCCESSOR_RETURN, /* a link of the site that the predictor gives */
};

/* What a route does to the predictor, and how the route after it is named. */
struct route_facts {
    uint32_t pushed[PREDICTOR_PUSHES];
    uint32_t site;
    uint16_t pops;
    uint8_t pushes;
    uint8_t successor; /* enum successor */
};

/* `kinds` holds each block's last_kind. */
struct route_facts route_facts_of(const struct trace_route *route, const struct trace_leg *legs,
                                  const uint8_t *kinds);

/* Applies a route to a predictor of PREDICTOR_SIZE + PREDICTOR_PUSHES sites, and gives the site of
 * the route that follows. */
static inline uint32_t predictor_advance(uint32_t *sites, uint32_t *top,
                                         const struct route_facts *facts)
{
    uint32_t position = (*top - facts->pops) % PREDICTOR_SIZE;
    uint32_t popped = sites[position];
    memcpy(&sites[position], facts->pushed, sizeof(facts->pushed));
    *top = position + facts->pushes;
    return facts->successor == SUCCESSOR_RETURN ? popped : facts->site;
}

/* Asks for huge pages under a large table that an inner loop reads all over. */
void large_table_advise(void *table, size_t size);
/* Zeroed, and so advised. Release it with free(). */
void *large_table_allocate(size_t count, size_t size);

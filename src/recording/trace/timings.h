/*
 * Chunks of timings: the timed calls and system calls that ended in one stretch of a thread's path.
 * docs/trace-format.md specifies them.
 */
#pragma once

#include "base/cursor.h"
#include "recording/file/chunk.h"
#include "recording/model/timed_rows.h"

enum timing_kind {
    TIMING_SYSTEM_CALL = 0,
    TIMING_CALL = 1
};

enum timing_flags {
    TIMING_UNWOUND = 1,    /* an exception or a longjmp ended it */
    TIMING_UNFINISHED = 2, /* the trace ended first */
    TIMING_TRIGGERED = 4,  /* it ended the recording */
};

struct timing {
    uint8_t kind, flags;
    uint32_t subject;     /* a system call's number, or a row of the timed functions */
    uint64_t instruction; /* how many the thread had run when it ended */
    uint64_t time;        /* when it ended */
    uint64_t lag;         /* how long footfall had held the thread up by then, in all */
    uint64_t duration;    /* ns, without `paused` */
    int64_t result;       /* of a system call */

    /* Of a timed call. The times are ns. */
    uint64_t span; /* instructions from its first to its last, other coroutines' too */
    uint64_t paused, in_system_calls, suspended;
    struct cursor details; /* see struct call_details */
};

/* The bulky part of a timed call. */
struct call_details {
    uint64_t values[TIMED_ARGUMENT_LIMIT + TIMED_RESULT_LIMIT]; /* an unwound call has no results */
    size_t value_count;
    struct call_text {
        const uint8_t *bytes; /* NULL if the argument has none */
        uint8_t length, ending;
    } texts[TIMED_ARGUMENT_LIMIT];
    struct cursor gaps; /* pairs: instructions of its own, then of other coroutines */
};

/* All zeroes is empty. */
struct timings_writer {
    struct buffer body;
    uint64_t instruction, time, lag, call_count;
};

void timings_put(struct timings_writer *writer, const struct timing *timing);
/* Empties the writer. False if it holds nothing. */
bool timings_pack(struct timings_writer *writer, thread_id thread, struct chunk_packer *packer,
                  struct buffer *packed);

/* Details are values, then texts, then gaps. */
void call_details_put_values(struct buffer *details, const uint64_t *values, size_t count,
                             unsigned text_count);
void call_details_put_text(struct buffer *texts, uint32_t argument, enum text_ending ending,
                           const char *text, size_t length);
/* False if they are damaged. */
bool call_details_read(struct cursor bytes, struct call_details *details);

struct timings_head {
    thread_id thread;
    uint64_t call_count; /* timed calls, not system calls */
};

/* False if it is damaged or in an encoding from a later version. */
bool timings_head_read(const struct chunk *chunk, struct timings_head *head);

/* `timing` holds the one before, or zeroes. False at the end; on damage the cursor fails too. */
bool timings_next(struct cursor *body, struct timing *timing);

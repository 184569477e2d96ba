/* Goes through the timings of a trace's threads in order, a chunk at a time. */
#pragma once

#include "recording/model/recording.h"
#include "recording/trace/timings.h"

/* Set `recording`, and zero the rest. */
struct timing_reader {
    const struct recording *recording;
    struct map chunks; /* thread -> u32_vector of indexes among the file's */
    thread_id thread;
    size_t next_chunk; /* of that thread */
    struct buffer body;
    struct cursor rest;
    struct timing timing;
    bool has_timing, is_given;
    uint64_t passed; /* no timing before this instruction can be given without a fresh start */
    struct error *error;
};

/* Gives the damage that was met, if any. */
MUST_CHECK struct error *timing_reader_close(struct timing_reader *reader);

/* The thread's next timing that ended after instruction `first` and by `end`, or NULL. It lasts
 * until the next call. Ranges are cheap if they go up. */
const struct timing *timing_reader_next(struct timing_reader *reader, thread_id thread,
                                        uint64_t first, uint64_t end);

/* Its name, or "syscall_500". */
struct system_call_text {
    char text[40];
};

struct system_call_text timing_system_call_name(const struct recording *recording, uint32_t number);
/* "3", "0x7f0012340000" or "-ENOENT". */
struct system_call_text timing_system_call_result(int64_t result);

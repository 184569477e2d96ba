/* Ends a recording at --max-size, and while its disk still has room to complete the file. */
#pragma once

#include "recording/file/writer.h"

/* Set the first two, and zero the rest. */
struct size_guard {
    uint64_t max_size;  /* bytes, or 0 */
    bool is_rewritten;  /* each flush writes a whole new file beside the old */
    uint64_t margin;    /* of the disk, left for others */
    uint64_t size;      /* at the last look */
    uint64_t last_step; /* by how much it had grown then */
    uint64_t room;      /* how much more it may grow */
};

/* Call after the file may have grown. Fails with ENOSPC when the disk is nearly full. */
MUST_CHECK struct error *size_guard_check(struct size_guard *guard, struct writer *writer,
                                          const char *path);

static inline bool size_guard_is_reached(const struct size_guard *guard)
{
    return guard->max_size && guard->size >= guard->max_size;
}

/* How long to gather for the next flush: less as room runs out, so that it does not overshoot. */
uint64_t size_guard_next_interval(const struct size_guard *guard, uint64_t last_interval);

/*
 * How long work tells whoever is watching. The command line supplies the callbacks and limits how
 * often it redraws; every function here accepts NULL for a caller that does not care.
 */
#pragma once

#include "base/common.h"

struct progress {
    /* `total` is 0 where it is not known. Cheap enough to call a few thousand times a second. */
    void (*update)(struct progress *progress, const char *activity, uint64_t done, uint64_t total);
    /* One line that the user should see now, such as a fallback that was taken. */
    void (*notice)(struct progress *progress, const char *text);
    /* Output begins that a progress line would spoil. May be NULL. */
    void (*end)(struct progress *progress);
};

static inline void progress_end(struct progress *progress)
{
    if (progress && progress->end)
        progress->end(progress);
}

static inline void progress_update(struct progress *progress, const char *activity, uint64_t done,
                                   uint64_t total)
{
    if (progress)
        progress->update(progress, activity, done, total);
}

void progress_notice(struct progress *progress, const char *format, ...) PRINTF_LIKE(2);

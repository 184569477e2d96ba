/*
 * Follows a wait from thread to thread at one moment: to the holder of its lock, or else to the
 * thread that later ended it, and on from there while that thread is blocked too.
 */
#pragma once

#include "recording/model/recording.h"

enum {
    BLAME_MOST_LINKS = 8
};

struct blame_link {
    const struct sample *wait;
    const struct wakeup *wakeup; /* that ended it, or NULL */
    const struct sample *next;   /* what its holder, or else its waker, was doing; or NULL */
    bool ran_unobserved;         /* that thread has no row for the moment, but was running */
};

struct blame_chain {
    struct blame_link links[BLAME_MOST_LINKS];
    size_t length;
    uint64_t until; /* it holds up to this time */
};

/* In order of time. */
struct thread_rows {
    u32_vector samples, wakeups;
};

/* Finds each thread's rows by time. */
struct blame_index {
    const struct recording *recording;
    VECTOR(struct thread_rows) threads;
};

void blame_index_init(struct blame_index *index, const struct recording *recording);
void blame_index_deinit(struct blame_index *index);

/* `wait` is a blocked row of the recording that covers `time`. */
void blame_follow(const struct blame_index *index, const struct sample *wait, uint64_t time,
                  struct blame_chain *chain);

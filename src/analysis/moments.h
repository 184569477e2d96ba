/* What a timeline is drawn from: the chosen samples in order of time, or a trace's slices. */
#pragma once

#include "analysis/subject.h"

struct moment {
    uint64_t time;   /* ns from the start of the recording */
    uint64_t span;   /* how long its `count` samples last together; 0 if that is not known */
    uint64_t count;  /* in recording_unit() */
    uint64_t weight; /* in the event's unit; equal to `count` in a trace */
    uint64_t calls;
    thread_id thread;
    stack_id stack; /* with its markers, as in a profile */
    string_id cause, system_call;
    uint8_t state;
};

struct moments {
    VECTOR(struct moment) rows;
    uint64_t count;          /* of all rows */
    double nanoseconds_each; /* of what is counted, on average; 0 if that is not time */
    uint64_t duration;       /* to the end of the last */
    uint64_t slice;          /* of a trace: every time is a multiple of it, and it is every span */
    bool has_times, has_stacks, has_calls;
};

MUST_CHECK struct error *moments_collect(const struct subject *subject, struct moments *moments);
void moments_deinit(struct moments *moments);

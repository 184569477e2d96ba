/*
 * Each thread's chosen stacks in order, for the exports that have a time axis. Where there are no
 * times, in folded stacks or the sums of a trace, the stacks are laid end to end.
 */
#pragma once

#include "analysis/profile.h"
#include "analysis/subject.h"

struct timeline_run {
    uint64_t time,
        duration;   /* ns, from the start of the recording; runs of a thread never overlap */
    uint64_t count; /* in recording_unit() */
    thread_id thread;
    stack_id stack; /* with its markers */
    uint8_t state;  /* enum thread_state */
};

struct timeline_thread {
    const struct thread *thread;
    const struct process *process;
    const char *name, *process_name;
    const struct timeline_run *first, *end;
    uint64_t count;
};

struct timeline {
    struct recording *recording;
    bool no_inline;
    bool has_times;
    uint64_t interval; /* ns that one count stands for */
    VECTOR(struct timeline_run) runs;
    VECTOR(struct timeline_thread) threads;
};

MUST_CHECK struct error *timeline_collect(const struct subject *subject, struct timeline *timeline);
void timeline_deinit(struct timeline *timeline);

/* Replaces `frames` with those of a stack, root first. */
void timeline_frames(const struct timeline *timeline, stack_id stack, u32_vector *frames);

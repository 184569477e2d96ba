/* The calls that --timed recorded, numbered from 1 in the order in which they began. */
#pragma once

#include "analysis/call_selection.h"
#include "recording/trace/timings.h"

struct timed_call {
    uint64_t start;    /* on the recording's clock */
    uint64_t duration; /* ns, without footfall's pauses */
    uint64_t end;      /* how many instructions its thread had run when it ended */
    const uint8_t *record;
    uint32_t record_size;
    thread_id thread;
    uint32_t function; /* a row of the timed functions */
    uint8_t flags;     /* enum timing_flags */
};

struct timed_calls {
    VECTOR(struct timed_call) all;
    VECTOR(struct buffer) bodies; /* that hold the records */
};

bool recording_has_timed_calls(const struct recording *recording);

/* `calls` starts zeroed, and needs timed_calls_deinit() even after an error. */
MUST_CHECK struct error *timed_calls_load(const struct recording *recording,
                                          struct timed_calls *calls);
void timed_calls_deinit(struct timed_calls *calls);

static inline uint64_t timed_call_number(const struct timed_calls *calls,
                                         const struct timed_call *call)
{
    return (uint64_t)(call - calls->all.items) + 1;
}

struct call_facts {
    uint64_t first;        /* as `end` */
    uint64_t instructions; /* on its own coroutine */
    uint64_t paused, in_system_calls, suspended;
    struct call_details details;
};

struct call_facts timed_call_facts(const struct timed_call *call);

/* Follow it with call_selection_finish(). */
void timed_call_select(const struct timed_call *call, struct call_selection *selection);

/* For --call. `is_whole` tells whether the recording still holds the start of its path. */
MUST_CHECK struct error *timed_calls_select_number(const struct recording *recording,
                                                   uint64_t number,
                                                   struct call_selection *selection,
                                                   bool *is_whole);

/* Whether --last has kept all of its path. */
bool timed_call_is_whole(const struct recording *recording, const struct timed_call *call);

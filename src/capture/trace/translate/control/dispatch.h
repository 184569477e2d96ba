/* Sends a thread that waits for the recorder on its way, translating what it needs first. */
#pragma once

#include "capture/trace/translate/control/space.h"

/* Lets it go on as its state says. `phase` is PHASE_RESUME or PHASE_CALL. */
void dispatch_answer(struct translated_thread *thread, unsigned phase);

/* NULL if the thread must wait: for the cache to be emptied, or for a stop that was requested. */
const struct site *dispatch_find_site(struct translated_thread *thread, uint64_t address,
                                      bool looked_up);
void dispatch_to_site(struct translated_thread *thread, const struct site *site);

/* For a thread with its registers in its state and its log settled. */
void dispatch_to(struct translated_thread *thread, uint64_t pc, struct trace_arrival arrival);

/* Makes it look as if the thread had made the call at `pc` from the cache. */
bool dispatch_into_call(struct translated_thread *thread, uint64_t pc, uint64_t number,
                        struct trace_arrival arrival);

/* Whether the place that it would go on from is in a cache that has been emptied, or will be. */
static inline bool dispatch_is_outdated(const struct translated_thread *thread)
{
    return thread->space->emptying || thread->generation != thread->space->cache.generation;
}

ERROR_RESULT struct error *dispatch_rseq_error(void);

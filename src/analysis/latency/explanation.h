/*
 * What the slow calls of a function did that typical ones did not.
 *
 * Extra instructions are blamed on the outermost function that the slow calls call and typical ones
 * do not, or call at least twice as often, with all that it calls. The rest are blamed on the
 * function that ran them. System calls have measured times. The time between them is shared among
 * the extra instructions, as far as they can account for it; what is left was spent off the CPU.
 */
#pragma once

#include "analysis/latency/latency.h"

enum cause_kind {
    CAUSE_FUNCTION,
    CAUSE_SYSTEM_CALL,
    CAUSE_OFF_CPU,
    CAUSE_COROUTINES,
};

/* The numbers are means for one call. */
struct latency_cause {
    enum cause_kind kind;
    char *name;           /* for JSON */
    function_id function; /* or none */
    double extra_ns, extra_instructions;
    double slow_calls, typical_calls; /* both 0 where it has no calls of its own */
    u32_vector path;                  /* the functions between the timed one and this */
    function_id busiest;              /* the callee that ran most of it, or none */
};

struct explanation {
    size_t slow_count, typical_count;
    uint64_t threshold;                  /* the quickest of the slow calls */
    double slow_ns, typical_ns;          /* means */
    VECTOR(struct latency_cause) causes; /* the largest first */
};

/* `explanation` starts zeroed. It stays empty if there are too few calls to compare. */
MUST_CHECK struct error *explanation_compute(const struct subject *subject,
                                             const struct function_latency *function,
                                             struct explanation *explanation);
void explanation_deinit(struct explanation *explanation);

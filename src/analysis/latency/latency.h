/* How long the calls of each timed function took. */
#pragma once

#include "analysis/latency/timed_calls.h"
#include "analysis/subject.h"

/* The calls that took from `from` ns up to `to`, which are `count` from `first` in `calls`. */
struct latency_bar {
    uint64_t from, to;
    size_t first, count;
};

typedef VECTOR(const struct timed_call *) timed_call_list;

struct function_latency {
    function_id function;       /* canonical */
    timed_call_list calls;      /* that ended; the slowest first */
    timed_call_list unfinished; /* likewise */
    uint64_t total;             /* ns */
    uint64_t unwound;
    uint64_t inlined; /* about how many more calls ran inlined, untimed */
    VECTOR(struct latency_bar)
    histogram; /* the quickest first, in steps of 1, 2, 5; a gap is one */
};

struct latency {
    struct timed_calls calls;
    VECTOR(struct function_latency) functions; /* by total time */
};

/* Of the filter, --focus and --ignore go by the timed function's name. `latency` starts zeroed. */
MUST_CHECK struct error *latency_compute(const struct subject *subject, struct latency *latency);
void latency_deinit(struct latency *latency);

/* The shortest duration that so many in a thousand calls did not exceed. 0 without calls. */
uint64_t latency_quantile(const struct function_latency *function, unsigned per_mille);

/* `selection` starts zeroed. */
void latency_select(const struct timed_call *const *calls, size_t count,
                    struct call_selection *selection);

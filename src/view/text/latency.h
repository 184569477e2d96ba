/* `footfall latency`, as text and as JSON. */
#pragma once

#include "analysis/latency/latency.h"
#include "view/text/output.h"

struct latency_options {
    uint64_t limit; /* of slowest calls and of causes; 0 for all */
    bool explain;
};

MUST_CHECK struct error *latency_print(const struct output *output, const struct subject *subject,
                                       const struct latency *latency,
                                       struct latency_options options);
MUST_CHECK struct error *latency_print_json(const struct output *output,
                                            const struct subject *subject,
                                            const struct latency *latency,
                                            struct latency_options options);

static inline size_t latency_shown(struct latency_options options, size_t count)
{
    return options.limit ? MIN(options.limit, count) : count;
}

/* Adds a plan to the trace's tables, so that the log that its superblock writes has a meaning. */
#pragma once

#include "capture/trace/translate/code/cache.h"
#include "recording/trace_sink.h"

struct describer {
    struct recording *recording;
    struct trace_sink *sink;
    struct map blocks; /* the latest for each address and size, so that superblocks share them */
};

void describer_deinit(struct describer *describer);

/* Gives its first route. The site keeps its fork if it can, since the routes that lead to it name
 * that. */
route_id describe_plan(struct describer *describer, struct code_cache *cache,
                       const struct plan *plan, site_id site);

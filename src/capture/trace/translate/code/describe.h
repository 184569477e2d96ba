/* Adds a plan to the trace's tables, so that the log that its superblock writes has a meaning. */
#pragma once

#include "capture/trace/translate/code/translation.h"
#include "recording/trace/trace_sink.h"

struct describer {
    struct recording *recording;
    struct trace_sink *sink;
    struct map blocks; /* the latest for each address and size, so that superblocks share them */
};

void describer_deinit(struct describer *describer);

/* Finds the site of an address, or adds it. cache_has_room() covers the sites of a plan. */
site_id describe_site(const struct translation *translation, uint64_t address, bool looked_up);

/* Whether the site's fork can take another superblock's routes. */
bool describe_has_room(const struct translation *translation, const struct site *site);

/* Of translation->plan: gives its first route. The site keeps its fork if it can, since the routes
 * that lead to it name that. */
route_id describe_plan(const struct translation *translation, site_id site);

/* How often each function of a trace called each other one: all that --counts knows of callers. */
#pragma once

#include "analysis/subject.h"

/* Adds to `calls`, whose keys are map_key(caller, callee) of canonical functions. */
MUST_CHECK struct error *call_counts_collect(const struct subject *subject, struct map *calls);

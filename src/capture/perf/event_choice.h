/* Which event a set samples: as much of a wish as this kernel has and this user may have. */
#pragma once

#include "capture/perf/event_set.h"

/* Sets the attributes, name and frequency of a set that knows its CPUs. */
MUST_CHECK struct error *event_choose(struct event_set *set, const struct event_wish *wish);

/* Why the event could not be opened, from an errno value. */
ERROR_RESULT struct error *event_explain_open(const struct event_set *set, int number);

/* `what` needs kernel.perf_event_paranoid at `level` or below. */
ERROR_RESULT struct error *event_explain_privilege(const char *what, int level);

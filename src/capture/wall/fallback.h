/* Sampling where perf_event is denied, as in a default container: by brief stops of running
 * threads. */
#pragma once

#include "capture/session.h"

/* Runs the whole of a --cpu request for a command, -p or --cgroup, in place of the capture that
 * found perf_event denied. Call it before session_begin() and before adding events; the command may
 * have been prepared, but not released. `reason` goes into the notice and the recording's note:
 * "perf_event is not available: ...". */
MUST_CHECK struct error *fallback_run(struct session *session, const char *reason);

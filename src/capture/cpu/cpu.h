/* `record --cpu` on this machine: perf_event samples, unwound as they arrive. */
#pragma once

#include "capture/perf/sampler.h"

/* The body of a capture, for commands that want the samples themselves. It does not fall back on
 * stops where perf_event is denied. With `prompt`, a tick follows each sample at once. */
MUST_CHECK struct error *cpu_run(struct session *session, const struct perf_listener *listener,
                                 bool prompt);

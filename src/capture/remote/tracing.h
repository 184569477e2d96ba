/* What tracing through a stub and tracing inside QEMU have in common. */
#pragma once

#include "capture/session.h"
#include "recording/remote/flow.h"

/* Fails if no image has the symbol of --start or of --stop. */
MUST_CHECK struct error *tracing_check_symbols(const struct capture_request *request,
                                               const struct images *images);

/* session_begin(), for a capture whose sink writes the file. */
MUST_CHECK struct error *tracing_begin(struct session *session);
struct trace_sink_options tracing_sink_options(const struct session *session);

/* Says in the recording if the target never came to --start or to --stop. */
void tracing_note_missed(struct session *session, bool started, bool stopped);

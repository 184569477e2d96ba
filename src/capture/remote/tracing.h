/* What tracing through a stub and tracing inside QEMU have in common. */
#pragma once

#include "capture/session.h"
#include "recording/remote/flow.h"

/* Fails if no image has the symbol of --start or of --stop. */
MUST_CHECK struct error *tracing_check_symbols(const struct capture_request *request,
                                               const struct images *images);

/* session_begin(), for a capture whose sink writes the file. */
MUST_CHECK struct error *tracing_begin(struct session *session);
struct flow_options tracing_flow_options(const struct session *session, struct images *images,
                                         bool is_process);

/* Says so if the code of an image that overlaps no other was never found at its addresses. */
void tracing_note_unused_images(struct recording *recording, const struct images *images);

/* Says in the recording if the target never came to --start or to --stop. */
void tracing_note_missed(struct session *session, bool started, bool stopped);

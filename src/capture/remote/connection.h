/* The beginning and the end of a recording through a stub. */
#pragma once

#include "capture/remote/target.h"

/* Connects to the session's --remote, and finds out where the images are and whether they are what
 * the target runs. The target is then halted. `target` starts zeroed; close it in any case. */
MUST_CHECK struct error *remote_target_open(struct remote_target *target, struct session *session);
/* Leaves the target running, and puts the address in front of `error` or of its own. */
MUST_CHECK struct error *remote_target_close(struct remote_target *target, struct error *error);

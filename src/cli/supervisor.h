/*
 * A recorder that dies or stops at the wrong moment takes its target with it. So the process that
 * the user starts only supervises: it passes signals on and exits as the recorder does. The
 * recorder is its child, in a session of its own, where the terminal and signals to the job do not
 * reach it. A command stays in the job. When the supervisor is killed, the recorder lets the target
 * go, completes the file and exits.
 */
#pragma once

#include "base/error.h"

/* Returns in the recorder; in the supervisor, only with an error. Call it while there is one
 * thread and nothing to clean up. */
MUST_CHECK struct error *supervisor_start(void);

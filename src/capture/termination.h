/* --kill. */
#pragma once

#include "capture/launch.h"

/* Sends SIGTERM to the command and its descendants, and SIGKILL to those that outlast a short
 * wait. The command may not have been reaped on return. */
void termination_end_command(struct launch *command);

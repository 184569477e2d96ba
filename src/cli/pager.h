#pragma once

/* Sends standard output through $PAGER, or `less`, if it is a terminal. It returns in a new
 * process, so call it while there is only one thread. */
void pager_start(void);

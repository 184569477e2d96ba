/* The recorder's own signals. A process has one set, so this is its only global state. */
#pragma once

#include "base/error.h"
#include <sys/types.h>

/* From now on SIGINT, SIGTERM and SIGHUP ask for a stop, and a broken pipe or a limit on file size
 * is an error from write() rather than the end of footfall. `*stop_descriptor` becomes readable at
 * a stop. */
MUST_CHECK struct error *signals_catch(int *stop_descriptor);

/* Puts back what footfall was started with. A forked child calls it before exec. */
void signals_restore(void);

/* The process that the user started and signals, if that is not this one; else 0. */
pid_t signals_supervisor(void);
/* Once signals are caught, its death asks for a stop. */
void signals_set_supervisor(pid_t supervisor);
bool signals_supervisor_is_gone(void);

/* Puts a supervised recorder out of reach of the terminal and of signals to the supervisor's job.
 * Call it before touching a target, but after forking a command, which belongs in the job. */
void signals_leave_job(void);

void signals_request_stop(void);
bool signals_stop_requested(void);
/* Whether it was a signal that asked. */
bool signals_interrupted(void);

/* The SIGTERM or SIGHUP that has arrived since the last call, or 0. */
int signals_take_termination(void);

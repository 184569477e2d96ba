/* One thread's stops: what ran since the last, and how it goes on. */
#pragma once

#include "capture/trace/step/step_engine.h"

/* Deals with a stop that is not about threads coming and going, and lets the thread go on. */
void stepping_take_stop(struct step_engine *engine, struct stepped_thread *thread,
                        struct tracee_stop stop);
/* Lets a thread go on with the system call that it is in. */
void stepping_continue_call(struct step_engine *engine, struct stepped_thread *thread);

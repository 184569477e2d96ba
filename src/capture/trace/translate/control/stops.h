/*
 * The stops of ptrace. A signal takes two: at the first the thread is given the program's own
 * registers, the signal, and an interrupt; the second comes at the first instruction of the
 * handler. If there was no handler, the thread goes back to where it was, and nothing is logged.
 */
#pragma once

#include "capture/trace/translate/control/tracer.h"

void stops_handle(struct tracer *tracer, uint32_t tid, int wait_status);

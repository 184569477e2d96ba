/* Seizes the command, or the processes that are already running. */
#pragma once

#include "capture/trace/translate/control/tracer.h"

MUST_CHECK struct error *attach_to_targets(struct tracer *tracer);

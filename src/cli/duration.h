/* Durations on the command line. */
#pragma once

#include "base/error.h"

/* Such as 20ms or 1.5s, as nanoseconds. `option` is for the error. */
MUST_CHECK struct error *duration_parse(const char *option, const char *text, uint64_t *duration);

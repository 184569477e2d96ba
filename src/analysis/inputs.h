/* The binaries and source files that a recording refers to are inputs too. */
#pragma once

#include "recording/model/recording.h"

/* Refuses an output that would replace one of them. */
MUST_CHECK struct error *inputs_check_output(const struct recording *recording, const char *output);

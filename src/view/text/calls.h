/* A trace as nested calls, one thread after another. */
#pragma once

#include "analysis/subject.h"
#include "view/text/output.h"

/* Shows `depth` levels. For `whole`, see call_outline_open(). */
MUST_CHECK struct error *calls_print(const struct output *output, const struct subject *subject,
                                     uint64_t depth, bool whole);

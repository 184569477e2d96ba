/* Where the threads of a trace stood when it ended: how a program came to crash. */
#pragma once

#include "analysis/subject.h"
#include "view/text/output.h"

/* With `only_killed`, just the first few of processes that a signal ended. */
MUST_CHECK struct error *last_stacks_print(const struct output *output,
                                           const struct subject *subject, bool only_killed);

/* No output of a command may replace one of its inputs, or another of its outputs. */
#pragma once

#include "cli/command.h"

/* Refuses an output that is an operand, the value of another option, standard input, or the
 * recording that a view reads by default. */
MUST_CHECK struct error *outputs_check_one(const struct invocation *invocation, const char *output);

/* The same for -o and each --export, which must also differ from each other. */
MUST_CHECK struct error *outputs_check_given(const struct invocation *invocation);

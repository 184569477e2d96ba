/* The options that choose the columns of `branches`, `steps` and `bts trace`. */
#pragma once

#include "cli/command.h"

/* The enum path_column of each such option that was given. */
unsigned path_columns_given(const struct invocation *invocation);

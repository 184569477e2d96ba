/* What tpfmt and tpann read from standard input: tprof's bare program counters, or a recording. */
#pragma once

#include "cli/viewing.h"

extern const struct option_spec tprof_input_options[]; /* -k */

/* As viewing_open(), so `opened` starts zeroed and is closed with viewing_close(). Bare program
 * counters become samples of one frame, named from the running kernel or from -k. */
MUST_CHECK struct error *tprof_input_open(struct invocation *invocation,
                                          struct opened_subject *opened);

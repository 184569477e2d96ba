/* `record --every`: cuts an endless recording into intervals, and saves or pushes each. */
#pragma once

#include "capture/session.h"
#include "cli/command.h"
#include <stdio.h>

extern const struct option_spec continuous_options[];

struct continuous;

/* Call before session_run(). If the options ask for intervals, this becomes the session's observer
 * and clears its path. Otherwise it leaves the session alone and sets *continuous to NULL. */
MUST_CHECK struct error *continuous_attach(const struct invocation *invocation,
                                           struct session *session, struct continuous **continuous);
/* For AUTO(continuous_cleanup) struct continuous *continuous = NULL; */
void continuous_cleanup(struct continuous **continuous);

/* In place of the usual summary, since the recording holds only the last interval. */
void continuous_print_summary(const struct continuous *continuous, FILE *output);

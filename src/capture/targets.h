/* The processes that -p stands for: those that were named, and their descendants. */
#pragma once

#include "capture/session.h"

typedef struct error *target_attach(void *context, uint32_t pid);

/* Calls `attach` once for each named process and, unless --no-children was given, for each of their
 * descendants but footfall itself. A process's children are listed after it was attached to, so
 * none is missed, and `attach` may be given one that its capture has just inherited. A failure for
 * a named process is returned; for a descendant it becomes a note. */
MUST_CHECK struct error *targets_attach(const struct session *session, target_attach *attach,
                                        void *context);

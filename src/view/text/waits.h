/* The `waits` view. */
#pragma once

#include "analysis/subject.h"
#include "analysis/waits.h"
#include "view/text/output.h"

/* `limit` is the most rows of each list; 0 for all. Without `all_frames`, stacks leave out the
 * frames within the kernel and the runtime. */
void waits_print(const struct output *output, const struct subject *subject,
                 const struct waits *waits, size_t limit, bool all_frames);

/* How often functions ran as inlined copies, which have no entry to time. */
#pragma once

#include "analysis/subject.h"

/* Sets the value of each canonical function that is a key. A copy counts as often as its lowest
 * instruction ran, which is close unless the compiler has moved or merged it. */
MUST_CHECK struct error *inlined_calls_count(const struct subject *subject, struct map *functions);

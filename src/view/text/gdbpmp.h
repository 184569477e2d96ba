/* Call trees in gdbpmp's layout. */
#pragma once

#include "analysis/subject.h"
#include "base/error.h"
#include <stdio.h>

struct gdbpmp_layout {
    double threshold; /* percent: a node below it is not expanded */
    bool invert;
    size_t width; /* at which lines are cut, or 0 */
};

/* Threads that the filter leaves out are printed too, with no samples. */
MUST_CHECK struct error *gdbpmp_print(FILE *file, const struct subject *subject,
                                      const struct gdbpmp_layout *layout);

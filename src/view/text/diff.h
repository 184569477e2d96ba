/* The output of `diff`: changes by function, or the place where two traces part. */
#pragma once

#include "analysis/diff/parting.h"
#include "view/text/output.h"

/* `subjects` are OLD and NEW. Functions that did not change are left out. */
void diff_print(const struct output *output, const struct subject *const subjects[2],
                const struct diff *diff, size_t limit);

/* `own` is the first parting in the user's own code, if `first` was not there; else NULL. */
void parting_print(const struct output *output, const struct subject *const subjects[2],
                   const char *start, const struct parting *first, const struct parting *own);

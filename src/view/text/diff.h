/* The output of `diff`: changes by function, or the place where two traces part. */
#pragma once

#include "analysis/diff/gate.h"
#include "analysis/diff/parting.h"
#include "base/json.h"
#include "view/text/output.h"

/* `subjects` are OLD and NEW. Functions that did not change are left out, unless they were
 * chosen. `gate` may be NULL; text leaves its failures to the caller. */
void diff_print(const struct output *output, const struct subject *const subjects[2],
                const struct diff *diff, const struct gate *gate, size_t limit);

/* The crashes of both, as text or as the keys "old_run" and "new_run" of an open object. */
void diff_print_crashes(const struct output *output, const struct subject *const subjects[2]);
void diff_put_crashes(struct json_writer *json, const struct subject *const subjects[2]);

/* `own` is the first parting in the user's own code, if `first` was not there; else NULL. */
void parting_print(const struct output *output, const struct subject *const subjects[2],
                   const char *start, const struct parting *first, const struct parting *own);

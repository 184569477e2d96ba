/*
 * `diff --fail-above`. A run that crashed or was not recorded whole costs less than a good one, so
 * the gate passes only if both recordings hold the same kind of run, and the cost has not grown.
 */
#pragma once

#include "analysis/diff/diff.h"

/* Set the limit and zero the rest. */
struct gate {
    double limit;            /* of growth, in percent */
    VECTOR(char *) failures; /* one sentence each */
};

/* Judges each function that `functions` names, or the total if there are none. */
void gate_judge(struct gate *gate, const struct subject *const subjects[2], const struct diff *diff,
                const string_vector *functions);
void gate_deinit(struct gate *gate);

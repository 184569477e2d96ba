/* What a reader must know before trusting a recording: what was cut, lost, unseen or guessed. */
#pragma once

#include "recording/model/recording.h"

typedef VECTOR(char *) caveat_vector;

/* One sentence each, the recording's own notes included. Empty if nothing is missing. */
void caveats_collect(const struct recording *recording, caveat_vector *caveats);
void caveats_deinit(caveat_vector *caveats);

/* Replaces the end of a long list with a pointer to `info`, so that it cannot bury the answer. */
void caveats_shorten(caveat_vector *caveats);

/* The share of observed stacks that are complete, rounded down to a tenth so that 100 means all.
 * False if the recording does not say. */
bool caveats_complete_percent(const struct recording_totals *totals, double *percent);

/*
 * Test runners delete their binaries, and CI judges a trace on another machine. So a trace keeps
 * the code map of each of the user's own binaries, and the outline of each of their source files.
 */
#pragma once

#include "binary/search/binaries.h"
#include "recording/model/recording.h"

/* Does nothing for samples, or for the mere end of a trace. What cannot be had is left for
 * `coverage` to report. */
void coverage_inputs_keep(struct recording *recording, struct binaries *binaries,
                          struct progress *progress);

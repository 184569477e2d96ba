/* Gives names, lines and inlined frames to the addresses that a recording holds. */
#pragma once

#include "binary/binaries.h"
#include "recording/recording.h"

/* Adds a span for each location and trace block that has none yet, so it can be called again as a
 * recording grows. A binary that is missing or changed gets a note, and is not an error. */
void naming_add_spans(struct recording *recording, struct binaries *binaries,
                      struct progress *progress);

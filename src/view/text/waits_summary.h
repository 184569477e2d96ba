/* What `record --wall` says at its end: where the program's own code ran, and its top waits. */
#pragma once

#include "recording/model/recording.h"
#include "view/text/output.h"

/* Reads the samples back from `path`. False, with nothing printed, for a recording of another mode
 * or a file that cannot be read. */
bool waits_summary_print(const struct output *output, const struct recording *recording,
                         const char *path, uint64_t file_size);

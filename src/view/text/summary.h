/* What `record` says at its end. It needs only the totals, since the samples are on disk. */
#pragma once

#include "recording/model/recording.h"
#include "view/text/output.h"

void summary_print(const struct output *output, struct recording *recording, const char *path,
                   uint64_t file_size);

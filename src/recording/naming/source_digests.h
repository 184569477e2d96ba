/*
 * Most compilers do not say which text they compiled. So when a recording ends it keeps a digest of
 * each source file that it names and that is no newer than its binary. A view can then recognise
 * that text in a fresh checkout, and refuse any other.
 */
#pragma once

#include "recording/model/recording.h"

void source_digests_add(struct recording *recording);

/* When a source of this module was compiled, or a script was run. A newer file may differ. */
uint64_t source_date_of(const struct recording *recording, module_id module, const char *path);

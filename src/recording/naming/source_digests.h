/*
 * Most compilers do not say which text they compiled. So when a recording ends it keeps a digest of
 * each source file that it names and that is no newer than its binary. A view can then recognise
 * that text in a fresh checkout, and refuse any other.
 */
#pragma once

#include "recording/model/recording.h"

void source_digests_add(struct recording *recording);

/* `samples`: each sample with its frames, and any registers and stack bytes that were kept. */
#pragma once

#include "analysis/subject.h"
#include "view/text/output.h"

MUST_CHECK struct error *samples_print(const struct output *output, const struct subject *subject);

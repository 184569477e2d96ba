/* `info`: what was recorded, how, and what was lost. */
#pragma once

#include "analysis/subject.h"
#include "view/text/output.h"

void info_print(const struct output *output, const struct subject *subject);

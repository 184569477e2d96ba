/* `footfall view` in the terminal. */
#pragma once

#include "analysis/subject.h"

/* Returns when the user leaves. */
MUST_CHECK struct error *browser_run(const struct subject *subject);

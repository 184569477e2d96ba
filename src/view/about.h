/* What `info` prints, for the views that show it in a panel. */
#pragma once

#include "analysis/subject.h"

/* Lines that each end in a newline, and are safe to show. The caller frees them. */
char *about_text(const struct subject *subject);

/* `waits --json`. */
#pragma once

#include "analysis/subject.h"
#include "analysis/waits.h"
#include "view/text/output.h"

/* `limit` is the most items of each outer list; 0 for all. */
void waits_print_json(const struct output *output, const struct subject *subject,
                      const struct waits *waits, size_t limit);

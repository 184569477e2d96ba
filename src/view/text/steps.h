/* A line for each instruction of a trace. */
#pragma once

#include "analysis/subject.h"
#include "view/text/output.h"
#include "view/text/path_labels.h"

/* `columns` are enum path_column's, but for COLUMN_FILE. */
MUST_CHECK struct error *steps_print(const struct output *output, const struct subject *subject,
                                     unsigned columns);

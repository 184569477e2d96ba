/* The tables of `coverage`, its JSON, and source with counts. */
#pragma once

#include "analysis/coverage/covered.h"
#include "view/text/output.h"

struct coverage_layout {
    bool functions; /* a row for each function under its file */
    bool source;
    bool is_difference; /* from --minus: its lines are listed even without `source` */
};

void coverage_print(const struct output *output, const struct subject *subject,
                    const struct coverage *coverage, struct coverage_layout layout);

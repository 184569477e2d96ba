/* `FROM => TO` for each taken branch. */
#pragma once

#include "analysis/subject.h"
#include "view/text/output.h"
#include "view/text/path_labels.h"

struct branches_options {
    unsigned columns; /* enum path_column */
    bool kernel;      /* also entries from the kernel */
    bool has_tail;
    uint64_t tail;
    bool like_bts; /* a header line, and the last column is padded too */
};

MUST_CHECK struct error *branches_print(const struct output *output, const struct subject *subject,
                                        const struct branches_options *options);

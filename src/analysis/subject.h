/* What a view or an export looks at: a recording, the user's choice of it, and its binaries. */
#pragma once

#include "analysis/filter.h"
#include "binary/search/binaries.h"

/* --include, --exclude, --source-map and --sources. */
struct source_options {
    string_vector include, exclude; /* globs */
    string_vector maps;             /* OLD=NEW */
    string_vector folders;          /* --sources */
};

struct subject {
    const char *name; /* of the file, for titles and messages */
    struct recording *recording;
    const struct filter *filter;
    struct binaries *binaries;
    const struct source_options *sources;
    struct progress *progress;
};

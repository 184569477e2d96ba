/* Opens anything that footfall can read, by its content. */
#pragma once

#include "binary/search/binaries.h"
#include "recording/model/recording.h"

struct open_options {
    const string_vector *images;
    struct binaries *binaries;
    struct progress *progress;
    bool name_again; /* --symbols or --image may know more than the names that are stored */
};

/* `path` may be "-". The result is named. */
MUST_CHECK struct error *formats_open(const char *path, const struct open_options *options,
                                      struct recording **recording);

/* One or more files as one recording. */
MUST_CHECK struct error *formats_open_merged(char *const *paths, size_t count,
                                             const struct open_options *options,
                                             struct recording **recording);

/* What messages and titles call a file. */
const char *formats_name_of(const char *path);

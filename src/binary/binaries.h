/* The ELF files that one run of footfall has opened, each opened once and read lazily. */
#pragma once

#include "base/progress.h"
#include "base/vector.h"

struct binaries_options {
    string_vector symbol_directories; /* --symbols: searched before the system's */
    string_vector images;             /* --image: ELF[@ADDRESS] */
    struct progress *progress;        /* or NULL */
};

struct binaries;

/* The strings in `options` must outlive the result. */
struct binaries *binaries_create(const struct binaries_options *options);
void binaries_destroy(struct binaries *binaries);

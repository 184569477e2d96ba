/* The ELF files that one run of footfall has opened, each opened once and read lazily. */
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "base/vector.h"

struct binaries_options {
    string_vector symbol_directories; /* --symbols: searched before the system's */
    string_vector images;             /* --image: ELF[@ADDRESS] */
    struct progress *progress;        /* or NULL */
};

struct binaries;
struct binary;

/* The strings in `options` must outlive the result. */
struct binaries *binaries_create(const struct binaries_options *options);
void binaries_destroy(struct binaries *binaries);

/* These give a binary that lasts as long as `binaries`. The second copies the bytes. For a module
 * of a recording, see recording/module_binary.h. */
MUST_CHECK struct error *binaries_open(struct binaries *binaries, const char *path,
                                       struct binary **binary);
MUST_CHECK struct error *binaries_open_memory(struct binaries *binaries, const char *name,
                                              const void *bytes, size_t size,
                                              struct binary **binary);

/* An --image argument, ELF[@ADDRESS], opened. ADDRESS is where its lowest segment was loaded. */
struct image {
    struct binary *binary; /* binary_info() has its path */
    uint64_t bias;         /* 0 without an address */
};

MUST_CHECK struct error *binaries_open_image(struct binaries *binaries, const char *argument,
                                             struct image *image);

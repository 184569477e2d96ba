/* The ELF files that one run of footfall has opened, each opened once and read lazily. */
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "base/vector.h"

struct binaries_options {
    string_vector symbol_directories; /* --symbols: searched before the system's */
    string_vector images;             /* --image: ELF[@ADDRESS] */
    struct progress *progress;        /* or NULL */
    bool symbols_only; /* naming leaves out lines and inlined frames, and so reads no DWARF */
};

struct binaries;
struct binary;

/* The strings in `options` must outlive the result. */
struct binaries *binaries_create(const struct binaries_options *options);
void binaries_destroy(struct binaries *binaries);
const struct binaries_options *binaries_options(const struct binaries *binaries);

/* Fails if an image cannot be opened, or a folder is not there. */
MUST_CHECK struct error *binaries_check_options(struct binaries *binaries);

/* These give a binary that lasts as long as `binaries`. The second copies the bytes. For a module
 * of a recording, see recording/naming/module_binary.h. */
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

/* What tells one file from another. What is not known is "" or 0. */
struct binary_identity {
    const char *path, *build_id;
    uint64_t file_size, modified_date;
};

/* As module_open_binary(). The result lasts until binaries_sweep(). */
MUST_CHECK struct error *binaries_find(struct binaries *binaries,
                                       const struct binary_identity *identity,
                                       struct binary **binary);

/* Closes the binaries that were found by identity or through a process and that nobody holds. */
void binaries_sweep(struct binaries *binaries);
/* These accept NULL. */
void binary_hold(struct binary *binary);
void binary_release(struct binary *binary);

/* The running kernel's symbols: read on first use, and kept until they are read again. */
struct kernel_symbols *binaries_kernel(struct binaries *binaries);
struct kernel_symbols *binaries_reread_kernel(struct binaries *binaries);
/* Starts the first read on another thread, as it takes tens of milliseconds. */
void binaries_prefetch_kernel(struct binaries *binaries);

struct jit_registry *binaries_jits(struct binaries *binaries);

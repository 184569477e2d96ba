/* Names the addresses of one module, from whatever source its kind has. */
#pragma once

#include "binary/binary.h"
#include "binary/search/binaries.h"
#include "recording/model/recording.h"

struct jit_entry;

struct namer {
    struct recording *recording;
    struct binaries *binaries;
    module_id module;

    /* One of these three is set. */
    struct binary *binary;
    const struct kernel_symbols *kernel;
    const struct jit_table *jit;

    uint64_t shift;               /* an address in the source, less the same in the module */
    struct address_range shifted; /* the part of the module that `shift` holds for */
    struct map ids;               /* the address of a symbol, function or file -> its row */
};

/* Starts on what the kernel's modules will need, so that others can be named meanwhile. */
void namer_prefetch_kernel(const struct recording *recording, struct binaries *binaries);

/* Set the first three fields and zero the rest. The error says why there will be no names. */
MUST_CHECK struct error *namer_open(struct namer *namer);
/* Turns the binary's warnings into notes. */
void namer_deinit(struct namer *namer);

/* The innermost frame at an address, or none, and the range in which that answer holds. */
frame_id namer_frame_at(struct namer *namer, uint64_t address, struct address_range *extent);

/* The frame for an address in a piece of generated code. */
frame_id namer_jit_frame(struct recording *recording, module_id module,
                         const struct jit_table *table, const struct jit_entry *entry,
                         uint64_t address);

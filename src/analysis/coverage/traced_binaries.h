/* The binaries that some traces ran, each once, with its heat from all of them and its code map. */
#pragma once

#include "analysis/coverage/routine.h"
#include "binary/source/map_builder.h"
#include "binary/source/origin.h"

struct traced_binary {
    const struct subject *subject; /* the first that has it */
    module_id module;
    const char *path;
    enum binary_origin origin;
    bool has_map;
    bool is_excluded; /* by --exclude, which can name a binary that has no lines */
    struct mapped_binary mapped;
};

typedef VECTOR(struct traced_binary) traced_binary_vector;

/* Adds a trace's binaries, even those in which nothing ran, with the maps that it kept. */
void traced_binaries_add(traced_binary_vector *binaries, const struct subject *subject,
                         const struct heat *heat);
void traced_binaries_deinit(traced_binary_vector *binaries);

/* Fails unless the very file, with its code, is found. */
MUST_CHECK struct error *traced_binary_open(const struct traced_binary *traced,
                                            struct binary **binary);

/* Makes the map afresh from the file, if that has lines. `wants` may be NULL. */
MUST_CHECK struct error *traced_binary_read_map(struct traced_binary *traced,
                                                foreign_file_test *wants, void *context);

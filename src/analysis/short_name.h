/* The names of C++ and Rust functions, without what a reader seldom needs. */
#pragma once

#include "base/vector.h"

struct short_name_options {
    bool is_rust;     /* its path is cut to the last two parts, and a trait is left out */
    bool whole_paths; /* keeps all that lies outside brackets */
    /* Rising offsets at which the name differs from others. The words there are kept. */
    const uint32_t *differences;
    size_t difference_count;
};

/* Template arguments become <...>, and parameters go. The caller frees it. */
char *short_name(const char *name, struct short_name_options options);

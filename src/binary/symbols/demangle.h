/* From the names in symbol tables to the names in source code: C++ and both Rust schemes. */
#pragma once

#include "base/common.h"

/* The name for people, which the caller frees: never NULL, and a copy if it is not mangled. A
 * symbol version is dropped, and "@plt" is kept. */
char *demangle(const char *name);

/* The same without a C++ function's parameters and return type. */
char *demangle_without_parameters(const char *name);

/* The hash that ends a name in Rust's older scheme, or 0 for any other name. */
uint64_t demangle_rust_hash(const char *name);

/* What a compiler made of a function, as its suffixes tell. */
enum function_copy {
    COPY_ORIGINAL,    /* perhaps renamed by link-time optimisation: f.lto_priv.0 */
    COPY_SPECIALIZED, /* a whole copy for some of its callers: f.constprop.0, f.isra.0 */
    COPY_PART,        /* the rest of it, called from where its start was inlined: f.part.0 */
    COPY_COLD,        /* its unlikely code, which it jumps to: f.cold */
};

struct name_stem {
    size_t length;
    enum function_copy copy;
};

/* A demangled name without such suffixes. */
struct name_stem demangle_stem(const char *name);

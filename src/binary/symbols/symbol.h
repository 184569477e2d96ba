/* A named function, label or variable, whichever table it came from. */
#pragma once

#include "base/vector.h"

struct symbol {
    const char *name; /* as in the file: see binary/symbols/demangle.h */
    uint64_t address; /* without the Thumb bit */
    uint64_t size;    /* a label without a size reaches to the next symbol */
    bool thumb;
    bool indirect; /* an IFUNC: `address` is the resolver, which returns the real function */
    bool plt;      /* a stub that jumps to the function: name@plt, or .plt */
    bool is_data;
    const char *file; /* the source file of a local symbol, usually without its folder; or NULL */
};

typedef VECTOR(struct symbol) symbol_vector;

/* Loads a shared library on first use, for those that would slow every start of footfall. */
#pragma once

#include "base/error.h"

struct library_symbol {
    const char *name;
    void *pointer; /* the address of the function pointer to set */
};

/* The library stays loaded. `package` is Debian's name for it, for the remedy. */
MUST_CHECK struct error *library_load(const char *soname, const char *package,
                                      const struct library_symbol *symbols, size_t count);

/* From the names in symbol tables to the names in source code: C++ and both Rust schemes. */
#pragma once

/* The name for people, which the caller frees: never NULL, and a copy if it is not mangled. A
 * symbol version is dropped, and "@plt" is kept. */
char *demangle(const char *name);

/* The same without a C++ function's parameters and return type. */
char *demangle_without_parameters(const char *name);

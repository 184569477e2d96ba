/* A binary's functions as BOLT names them. */
#pragma once

#include "binary/binary.h"

struct bolt_function {
    uint64_t address, size;
    const char *name;
    uint32_t number; /* BOLT calls a local one name/number; 0 for the others */
};

typedef VECTOR(struct bolt_function) bolt_function_vector;

/* By address. It is empty if the binary has no symbol table. */
void bolt_functions_list(struct binary *binary, bolt_function_vector *functions);

/* Or NULL. */
const struct bolt_function *bolt_function_at(const bolt_function_vector *functions,
                                             uint64_t address);

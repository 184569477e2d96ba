/* A function's parameters and result, as far as is needed to find and show their values. */
#pragma once

#include "binary/binary.h"

enum type_class {
    TYPE_OTHER, /* how it is passed is not worked out: a vector, a class with constructors */
    TYPE_VOID,
    TYPE_SIGNED,
    TYPE_UNSIGNED,
    TYPE_BOOLEAN,
    TYPE_CHARACTER,
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_STRING,
    TYPE_ENUMERATION,
    TYPE_STRUCTURE, /* a plain one, as in C */
};

struct parameter {
    const char *name; /* or NULL */
    enum type_class class;
    uint64_t size;
    uint8_t
        integer_words; /* of a small structure: a bit for each 8 bytes that are not all floats */
    char *labels;      /* of an enumeration: a line for each, such as "-1 FAILED" */
};

struct signature {
    VECTOR(struct parameter) parameters;
    struct parameter result;
    bool is_variadic;
};

enum {
    SMALL_STRUCTURE_SIZE = 16
};

/* Of the function that begins at an address. False without DWARF for it, and if it does not follow
 * the platform's convention for calls. `signature` starts zeroed. */
bool binary_find_signature(struct binary *binary, uint64_t address, struct signature *signature);
void signature_deinit(struct signature *signature);

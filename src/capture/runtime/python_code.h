/* CPython's code objects, each copied once, since it may be freed long before its samples are. */
#pragma once

#include "capture/runtime/python_objects.h"
#include "capture/runtime/runtime.h"

/* Set `type` and zero the rest. */
struct python_codes {
    uint64_t type;          /* the address of PyCode_Type */
    struct map by_object;   /* a hash of the object's address and fields -> its function */
    struct map by_contents; /* these own them; code that is compiled again and again is kept once */
};

void python_codes_deinit(struct python_codes *codes);

/* NULL if it is no code object. */
const struct runtime_function *python_function_of(struct python_codes *codes,
                                                  struct python_heap heap, uint64_t object);

/* `position` counts two-byte units of bytecode. */
uint32_t python_line_of(const struct runtime_function *function, uint32_t position);

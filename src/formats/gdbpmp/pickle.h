/*
 * Reads Python's pickle format, protocols 2 to 5, as plain data. A pickle is a program that may
 * call any function; here an object is only its class's name and its attributes, and nothing runs.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum pickle_type {
    PICKLE_NONE,
    PICKLE_INTEGER,
    PICKLE_STRING,
    PICKLE_LIST,
    PICKLE_DICTIONARY,
    PICKLE_CLASS,
    PICKLE_OBJECT
};

/* Values refer to each other by their place in pickle.values, where 0 is None. They may be shared,
 * and may contain themselves. */
struct pickle_value {
    enum pickle_type type;
    uint32_t attributes; /* of an object: a dictionary */
    union {
        int64_t integer;
        struct { /* a string, or the name of a class or of an object's class; in the input */
            const char *text;
            size_t length;
        };
        u32_vector items; /* of a list or tuple; of a dictionary, keys and values in turn */
    };
};

struct pickle {
    VECTOR(struct pickle_value) values;
    uint32_t root;
};

/* `pickle` starts zeroed, needs pickle_deinit() even after a failure, and points into `bytes`. */
MUST_CHECK struct error *pickle_read(const uint8_t *bytes, size_t size, struct pickle *pickle);
void pickle_deinit(struct pickle *pickle);

static inline const struct pickle_value *pickle_at(const struct pickle *pickle, uint32_t value)
{
    return &pickle->values.items[value];
}

/* Whether a value has this type and this text. */
bool pickle_is(const struct pickle_value *value, enum pickle_type type, const char *text);

/* None if the object has no such attribute. */
const struct pickle_value *pickle_attribute(const struct pickle *pickle,
                                            const struct pickle_value *object, const char *name);

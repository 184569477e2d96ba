/* Strings, bytes and the attributes of instances, in a CPython process's memory. */
#pragma once

#include "base/buffer.h"
#include "capture/runtime/memory_cache.h"
#include "capture/runtime/python_layout.h"

enum {
    PYTHON_STRING_LIMIT = 4096, /* characters; a longer string is cut */
    PYTHON_BYTES_LIMIT = 1 << 20,
    PYTHON_OBJECT_TYPE = 8, /* where every object has its type */
    /* From 3.14 on, frames keep tags in the low bits of their pointers. */
    PYTHON_POINTER_TAGS = 7,
};

struct python_heap {
    struct memory_cache *memory;
    const struct python_layout *layout;
};

/* A str as UTF-8, which the caller frees. NULL if it is none. */
char *python_string(struct python_heap heap, uint64_t object);

/* Appends the contents of a bytes, unless they are over the limit. */
void python_bytes(struct python_heap heap, uint64_t object, struct buffer *bytes);

/* An attribute that an instance of a class has itself, or 0. */
uint64_t python_attribute(struct python_heap heap, uint64_t object, const char *name);

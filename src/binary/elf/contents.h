/*
 * The bytes of a file that someone else may overwrite or cut short while they are in use. A copy is
 * immune. A mapping is not, but reads zeroes where it would have raised SIGBUS. Either way a zero
 * follows the last byte, so no string can run off the end.
 */
#pragma once

#include "base/error.h"

struct contents {
    uint8_t *bytes; /* writable, but private */
    size_t size;
    bool mapped; /* else `bytes` is from malloc() */
};

MUST_CHECK struct error *contents_map(int descriptor, size_t size, struct contents *contents);
MUST_CHECK struct error *contents_read(int descriptor, size_t size, struct contents *contents);
void contents_deinit(struct contents *contents);

/* Gives back the memory behind a part that will not be read again soon. */
void contents_release(const struct contents *contents, size_t offset, size_t size);

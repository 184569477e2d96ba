/*
 * The bytes of a file or a pipe, with gzip undone, as a seekable descriptor and a mapping. What is
 * not a plain file already goes through an unnamed temporary file, so that its size costs no
 * memory.
 */
#pragma once

#include "base/error.h"
#include "base/progress.h"

#define INPUT_STREAM_LIMIT (UINT64_C(64) << 30) /* from a pipe or from gzip */

/* Compressed data may grow to the first, and beyond that by the second times its own size. */
#define INPUT_EXPANSION_ALLOWANCE (UINT64_C(128) << 20)
#define INPUT_EXPANSION_RATIO 400

struct input {
    int descriptor;
    const uint8_t *bytes;
    size_t size;
};

/* Looks at the beginning of a long stream, so that an endless one of no known format ends early. */
typedef struct error *input_check(const uint8_t *bytes, size_t size);

/* `path` may be "-". Messages do not name it. Close the input whether or not this fails. */
MUST_CHECK struct error *input_open(const char *path, input_check *check, struct progress *progress,
                                    struct input *input);
void input_close(struct input *input);

/* Fails if `compressed` bytes should not have become `expanded` bytes. */
MUST_CHECK struct error *input_check_expansion(uint64_t compressed, uint64_t expanded);

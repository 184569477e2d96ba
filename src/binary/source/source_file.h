/*
 * Reads source files whose paths come from debug information or a recording, neither of which is
 * trusted: only what is plainly source is ever read.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    SOURCE_DIGEST_SIZE = 16
};

struct source_contents {
    struct buffer text;
    uint64_t modified_date; /* nanoseconds since 1970 */
};

/* The error's message says what is wrong in words that can follow the path: "is not text". */
MUST_CHECK struct error *source_file_read(const char *path, struct source_contents *contents);
void source_contents_deinit(struct source_contents *contents);

/* MD5, as DWARF has it. */
void source_digest(const struct buffer *text, uint8_t digest[SOURCE_DIGEST_SIZE]);

/* Line ends aside, since a checkout may have changed them and nothing else. */
bool source_has_digest(const struct buffer *text, const uint8_t *wanted);

/* The path without "." and "..", by its text alone. The caller frees it. */
char *source_path_normalise(const char *path);

/* Whether a file of this name is read when its program runs, and not compiled beforehand. */
bool source_is_script(const char *path);

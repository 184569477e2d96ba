/* Whole-file reads and complete writes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends a file's contents, which may be of unknown size as in /proc. Refuses above `limit`. */
MUST_CHECK struct error *file_read(const char *path, size_t limit, struct buffer *contents);
MUST_CHECK struct error *file_read_descriptor(int descriptor, const char *name, size_t limit,
                                              struct buffer *contents);

/* A small text file such as those in /proc and /sys, without its final newline. The caller frees
 * it. NULL, with errno set, if it cannot be read. */
char *file_read_text(const char *path_format, ...) PRINTF_LIKE(1);

/* Opens a regular file for reading, and never blocks on or opens a device or a FIFO. For paths
 * that come from a recording or a target. -1, with errno set, on failure. */
int file_open_regular(const char *path);

/* Exactly `size` bytes. */
MUST_CHECK struct error *file_read_at(int descriptor, const char *name, void *bytes, size_t size,
                                      uint64_t offset);
MUST_CHECK struct error *file_write_all(int descriptor, const char *name, const void *bytes,
                                        size_t size);

/* The part of a path after its last slash. */
const char *file_base_name(const char *path);

/* The part before that slash, or "." if there is none. The caller frees it. */
char *file_folder(const char *path);

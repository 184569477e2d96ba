/* Runs another program as a filter. */
#pragma once

#include "base/buffer.h"

/* Gives it `input`, and appends what it prints. Its errors are not shown. False if it cannot be
 * run, fails, or uses more than ten minutes of CPU time. `arguments` ends with NULL, and the first
 * is looked for in PATH. */
bool subprocess_filter(const char *const *arguments, const void *input, size_t input_size,
                       struct buffer *output);

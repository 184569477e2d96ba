/* Makes the outline of one file from its text and its tags. */
#pragma once

#include "binary/outline/outline.h"
#include "binary/outline/tags.h"

/* `tags` are this file's, by line. `path` is where the file is now. */
void outliner_read(const char *path, struct buffer *text, const struct tag *tags, size_t tag_count,
                   struct outline *outline);

#pragma once

#include "base/buffer.h"

/* Standard base64, with padding and without line breaks. */
void base64_append(struct buffer *text, const uint8_t *bytes, size_t size);

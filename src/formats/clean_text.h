/* Turns text as editors and shells save it into the one form that importers read. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Undoes the encoding that a byte-order mark names, and CR or CRLF line ends. If that changes
 * anything, the text goes into `storage`, and *bytes and *size describe it. Without a mark the
 * bytes stay as they are, valid UTF-8 or not, since symbol names may be any bytes. Fails at a NUL,
 * and with EINVAL if the text ends inside a wide character. */
MUST_CHECK struct error *clean_text(const uint8_t **bytes, size_t *size, struct buffer *storage);

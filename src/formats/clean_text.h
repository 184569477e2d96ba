/* Turns text as editors and shells save it into the one form that importers read. */
#pragma once

#include "base/buffer.h"

enum text_form {
    TEXT_NOT_TEXT, /* it holds NUL bytes */
    TEXT_CLEAN,    /* as it is */
    TEXT_CLEANED,  /* it is now in `cleaned` */
};

/* Undoes UTF-16 and UTF-32, byte-order marks, and CR or CRLF line ends. Other bytes stay as they
 * are, valid UTF-8 or not, since symbol names may be any bytes. */
enum text_form clean_text(const uint8_t *bytes, size_t size, struct buffer *cleaned);

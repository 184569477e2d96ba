/*
 * Opens footfall's own files. Every id in the result is checked, so views index tables freely. A
 * file that is cut off opens up to its last whole chunk, with `finished` false.
 */
#pragma once

#include "recording/model/recording.h"

/* Whether these first bytes of a file are a recording's. */
bool reader_recognises(const uint8_t *bytes, size_t size);

/* The descriptor must be seekable; the recording keeps a copy of it. `name` is for messages. */
MUST_CHECK struct error *reader_open(int descriptor, const char *name,
                                     struct recording **recording);

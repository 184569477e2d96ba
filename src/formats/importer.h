/* A format that footfall reads. Each is one file or folder, with REGISTRY_ADD(importer, ...). */
#pragma once

#include "base/registry.h"
#include "binary/binaries.h"
#include "recording/recording.h"

struct import_request {
    const char *name;     /* of the file, for messages */
    const uint8_t *bytes; /* all of it: gzip is undone, and text is UTF-8 with LF line ends */
    size_t size;
    const string_vector *images; /* --image */
    struct binaries *binaries;
    struct progress *progress;
};

struct importer {
    const char *name; /* becomes info.engine */
    bool is_text;     /* tried after the binary formats, on text that has been made clean */
    /* How sure it is that the bytes are in its format: 0 for no, up to 100 for a magic number. */
    int (*recognise)(const uint8_t *bytes, size_t size);
    /* Fills an empty recording. Unless it sets RECORDING_NAMED, names are added afterwards. */
    struct error *(*read)(const struct import_request *request, struct recording *recording);
};

REGISTRY_DECLARE(importer);

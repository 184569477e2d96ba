/* The text files that gsp's three commands read and write. */
#pragma once

#include "base/destination.h"
#include "formats/input.h"
#include "formats/lines.h"
#include <stdio.h>

enum {
    GSP_HELP_EXIT_CODE = 255
};

struct gsp_input {
    struct input input;
    struct buffer cleaned;
    const uint8_t *text;
    size_t size;
};

/* `path` may be "-". Close it whether or not this fails. */
MUST_CHECK struct error *gsp_input_open(struct gsp_input *input, const char *path,
                                        struct progress *progress);
void gsp_input_close(struct gsp_input *input);

/* All zeroes to begin with. A file takes its name only at gsp_output_commit(). */
struct gsp_output {
    FILE *file;
    const char *name;
    struct destination destination;
};

/* `path` may be "-". */
MUST_CHECK struct error *gsp_output_open(struct gsp_output *output, const char *path);
/* More may be written afterwards, followed by gsp_output_flush(). */
MUST_CHECK struct error *gsp_output_commit(struct gsp_output *output);
MUST_CHECK struct error *gsp_output_flush(struct gsp_output *output);
void gsp_output_close(struct gsp_output *output);

/* Where a text view prints, and whether it may use colour. */
#pragma once

#include "base/progress.h"
#include <stdio.h>

struct output {
    FILE *file;
    bool colour;
    bool json;                 /* --json */
    struct progress *progress; /* whose line would be in the way, or NULL */
};

/* Whether a descriptor is a terminal, and the environment allows colour. */
bool output_wants_colour(int descriptor);

/* Call before the first line: on a terminal, it ends the progress line for good. */
static inline void output_begin(const struct output *output)
{
    progress_end(output->progress);
}

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_DIM,
    STYLE_WARM,
    STYLE_HOT,
    STYLE_BETTER,
    STYLE_WORSE,
    STYLE_WARNING,
};

/* The escape sequence that switches to a style, or "" without colour. */
const char *output_style(const struct output *output, enum style style);

/* How to show a share of the whole. */
enum style style_of_percent(double percent);

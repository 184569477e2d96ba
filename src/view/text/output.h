/* Where a text view prints, and whether it may use colour. */
#pragma once

#include "base/common.h"
#include <stdio.h>

struct output {
    FILE *file;
    bool colour;
    bool json; /* --json */
};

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

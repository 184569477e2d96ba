/*
 * The words of a line of `perf script`. A thread's name may look like any field, and one field like
 * another, but perf pads each to a width of its own. So a word comes with its width.
 */
#pragma once

#include "formats/lines.h"
#include <string.h>

enum {
    SCRIPT_ADDRESS_WIDTH = 16
};

/* Part of a line. */
struct script_text {
    const char *start;
    size_t length;
};

struct script_word {
    const char *start, *end;
    size_t width; /* with its padding, but without the space that ends the field before it */
};

/* The first word at or after `from`, which is the start of the line or the end of a word. */
static inline struct script_word script_word_at(const char *line, const char *from)
{
    const char *start = lines_skip_spaces(from), *end = start + strcspn(start, " \t");
    return (struct script_word){start, end, end > start ? (size_t)(end - from) - (from > line) : 0};
}

static inline bool script_word_is_number(struct script_word word, unsigned base, uint64_t *number)
{
    return lines_take_number(&word.start, base, number) && word.start == word.end;
}

/* Without the spaces around it. */
static inline struct script_text script_text_between(const char *start, const char *end)
{
    start = lines_skip_spaces(start);
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return (struct script_text){start, end > start ? (size_t)(end - start) : 0};
}

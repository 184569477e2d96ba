/* Steps through the clean text that an importer is given, a line at a time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct lines {
    const uint8_t *next, *end;
    size_t number; /* of the current line, from 1 */
    char *text;    /* the current line without white space at its end; it may be changed */
    struct buffer storage;
};

struct lines lines_over(const uint8_t *bytes, size_t size);
void lines_deinit(struct lines *lines);

/* False at the end. */
bool lines_next(struct lines *lines);
/* The same, but passes over blank lines and those that begin with '#'. */
bool lines_next_content(struct lines *lines);

/* "line 12: expected WHAT, but found "..."" */
ERROR_RESULT struct error *lines_expected(const struct lines *lines, const char *what);

/* Reads digits in base 10 or 16 and steps over them. False if there are none or too many. */
bool lines_take_number(const char **text, unsigned base, uint64_t *number);

/* The same for a decimal number that may have a sign, a fraction and an exponent. */
bool lines_take_decimal(const char **text, long double *number);

static inline const char *lines_skip_spaces(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

/*
 * Names and source lines are any bytes at all. These functions make them safe to show, whatever
 * the locale, and format numbers for people.
 */
#pragma once

#include "base/buffer.h"
#include <stdio.h>

#define TEXT_INVALID UINT32_MAX

/* Decodes the UTF-8 character at *text, which is not NUL, and steps over it. A byte that starts no
 * valid character gives TEXT_INVALID and is stepped over alone. */
uint32_t text_next_character(const char **text);

/* Appends valid UTF-8 in which control characters, direction overrides and invalid bytes are
 * spelled as \xNN. The result cannot drive a terminal, and is legal in XML once escaped. */
void text_append_visible(struct buffer *buffer, const char *text);
void text_print_visible(FILE *output, const char *text);

/* The same in at most `width` characters, ending in "..." if it is cut. Gives their number. */
int text_print_shortened(FILE *output, const char *text, int width);

/* Appends a word, in quotes if a shell would need them. */
void text_append_shell_word(struct buffer *buffer, const char *word);

/* Visible text, with the characters that XML and HTML reserve as entities. */
void text_print_xml(FILE *output, const char *text);

/* Whether `text` is let in by one comma-separated list of substrings and not kept out by another.
 * Either may be NULL, and empty items match nothing. */
bool text_is_chosen(const char *text, const char *include, const char *exclude);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* A formatted number, returned by value: printf("%s", text_count(n).text). */
struct number_text {
    char text[32];
};

struct number_text text_count(uint64_t count); /* 1,234,567 */
struct number_text text_size(uint64_t bytes);  /* 1.2 MB */
struct number_text text_duration(uint64_t ns); /* 12.3 ms */
/* 12.34% with two decimals. What is not zero never reads as zero: it is <0.01%. */
struct number_text text_percent(double percent, int decimals);

static inline const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* 0 where the whole is 0. */
static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

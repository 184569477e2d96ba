/* The functions that source files define, as Universal Ctags finds them. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct tag {
    size_t file; /* the index of its path */
    uint32_t line;
    char *scope, *name;
    bool on_demand; /* a template, inline, or local to another function */
};

typedef VECTOR(struct tag) tag_vector;

/* Paths must be absolute, and hold no line ends. Tags come by file and line. */
MUST_CHECK struct error *tags_find(const string_vector *paths, tag_vector *tags);
/* The same from what ctags printed for those paths. It takes the text apart. */
void tags_parse(char *output, const string_vector *paths, tag_vector *tags);
void tags_deinit(tag_vector *tags);

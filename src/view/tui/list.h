/* A cursor in rows that scroll, and a line of text that is being typed. */
#pragma once

#include "base/common.h"

struct list {
    size_t count, cursor;
    size_t top; /* the first row in sight */
    int height; /* as last drawn */
};

/* Takes the keys that move up and down, and tells whether it was one. */
bool list_key(struct list *list, int key);

/* Scrolls so that the cursor is in sight. Call it before drawing. */
void list_fit(struct list *list, int height);

/* Moves the cursor, and scrolls it to the middle if it is out of sight. */
void list_jump(struct list *list, size_t row);

struct search {
    char text[256];
    bool typing;
};

/* Takes a key while `typing`. Enter ends that; Escape also empties the text. */
void search_key(struct search *search, int key);

/* Capitals in the search make it heed case. An empty one matches nothing. */
bool search_matches(const struct search *search, const char *text);

/*
 * The full screen and the keyboard of the controlling terminal. Whatever ends the program, short of
 * SIGKILL, puts the terminal back as it was. Only one may be open at a time.
 */
#pragma once

#include "base/error.h"

#define NCURSES_NOMACROS
#include <curses.h>

/* What a piece of text is. The terminal's abilities, and NO_COLOR, decide how that looks. */
enum paint {
    PAINT_PLAIN,
    PAINT_DIM,
    PAINT_BOLD,
    PAINT_BAR, /* the lines at the top and the bottom */
    PAINT_BAR_KEY,
    PAINT_HEADING,
    PAINT_SELECTED,
    PAINT_MATCH,
    PAINT_WARM,
    PAINT_HOT,
    PAINT_WARNING,
    PAINT_ACCENT,
    PAINT_RUNNING, /* these three are in the order of enum thread_state */
    PAINT_RUNNABLE,
    PAINT_BLOCKED,
    PAINT_BOX_PROGRAM, /* boxes of a flame graph, each in two shades */
    PAINT_BOX_LIBRARY = PAINT_BOX_PROGRAM + 2,
    PAINT_BOX_KERNEL = PAINT_BOX_LIBRARY + 2,
    PAINT_BOX_QUIET = PAINT_BOX_KERNEL + 2,
    PAINT_COUNT = PAINT_BOX_QUIET + 2,
};

/* A key is a character, or one of these, or KEY_OF() one of curses' KEY_ values. */
enum {
    KEY_NONE = -1,   /* the time ran out */
    KEY_CLOSED = -2, /* the terminal is gone */
    KEY_RETURN = '\n',
    KEY_ESCAPE = 0x1b,
    KEY_ERASE = 0x7f,
    KEY_SPECIAL = 0x200000, /* above every character */
};

#define KEY_OF(curses_key) (KEY_SPECIAL + (curses_key))
#define KEY_CONTROL(letter) ((letter)&0x1f)

struct terminal {
    SCREEN *screen;
    FILE *device;
    bool unicode, colour;
    attr_t paints[PAINT_COUNT];
};

/* The controlling terminal. It stays in reach if the process then leaves its session. */
MUST_CHECK struct error *terminal_find_device(int *device);
/* It keeps a copy of the descriptor. */
MUST_CHECK struct error *terminal_open(struct terminal *terminal, int device);
/* Does nothing to one that is all zeroes or closed. */
void terminal_close(struct terminal *terminal);

/* Shows what was drawn and waits for a key, for ever if `milliseconds` is negative. */
int terminal_read_key(struct terminal *terminal, int milliseconds);

/* The arrow or paging key that one of vi's stands for; any other key as it is. */
int terminal_arrow_of(int key);

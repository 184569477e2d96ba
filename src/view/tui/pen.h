/*
 * Writes along one row of the screen and never past its end. Text may be any bytes: what could
 * drive the terminal is spelled out, and widths are counted in columns.
 */
#pragma once

#include "view/tui/terminal.h"

struct pen {
    const struct terminal *terminal;
    int row, column;
    int end;         /* the first column that is out of bounds */
    int skip;        /* columns of text to pass over first, for scrolling sideways */
    enum paint fill; /* unless plain, it overrides every other paint: a selected row */
};

/* A pen at the start of a row of the screen. */
struct pen pen_at(const struct terminal *terminal, int row);

/* A pen for the next `width` columns, which `pen` steps over. */
struct pen pen_split(struct pen *pen, int width);

static inline int pen_room(const struct pen *pen)
{
    return pen->end - pen->column;
}

/* Text that does not fit ends in an ellipsis. */
void pen_write(struct pen *pen, enum paint paint, const char *text);
void pen_printf(struct pen *pen, enum paint paint, const char *format, ...) PRINTF_LIKE(3);
/* In exactly `width` columns. */
void pen_field(struct pen *pen, enum paint paint, int width, const char *text);
/* Dimly at the right edge, if there is room. */
void pen_aside(struct pen *pen, const char *text);
/* Blanks the rest of the row. */
void pen_finish(struct pen *pen, enum paint paint);

/* `fancy` where the terminal can show it, else `plain`. */
const char *pen_glyph(const struct pen *pen, const char *fancy, const char *plain);

/* " 12.3% " in the paint of its heat, and blank for nothing. */
enum {
    PEN_PERCENT_WIDTH = 7
};
void pen_percent(struct pen *pen, uint64_t part, uint64_t whole);
/* A bar of `width` columns that is filled by `part` of `whole`. */
void pen_bar(struct pen *pen, enum paint paint, int width, uint64_t part, uint64_t whole);

/* A row of hints from "key=meaning" items with commas between them; those that fit. */
void pen_hints(struct pen *pen, const char *hints);

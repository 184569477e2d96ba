#include "view/tui/pen.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/text/output.h"
#include <string.h>
#include <wchar.h>

struct pen pen_at(const struct terminal *terminal, int row)
{
    return (struct pen){.terminal = terminal, .row = row, .end = COLS};
}

struct pen pen_split(struct pen *pen, int width)
{
    struct pen part = *pen;
    part.end = pen->column = MIN(pen->end, pen->column + MAX(width, 0));
    return part;
}

/* Valid UTF-8 in which every character is one that this terminal can place. */
static void append_printable(const struct pen *pen, struct buffer *printable, const char *text)
{
    AUTO(buffer_deinit) struct buffer visible = {0};
    text_append_visible(&visible, text);
    for (const char *next = buffer_string(&visible); *next;) {
        const char *start = next;
        uint32_t character = text_next_character(&next);
        if (character < 0x80 || (pen->terminal->unicode && wcwidth((wchar_t)character) >= 0)) {
            buffer_append(printable, start, (size_t)(next - start));
            continue;
        }
        for (; start < next; start++)
            buffer_printf(printable, "\\x%02x", (uint8_t)*start);
    }
}

static int printable_width(const char *printable)
{
    int width = 0;
    while (*printable && width < INT16_MAX)
        width += wcwidth((wchar_t)text_next_character(&printable));
    return width;
}

static int pen_measure(const struct pen *pen, const char *text)
{
    AUTO(buffer_deinit) struct buffer printable = {0};
    append_printable(pen, &printable, text);
    return printable_width(buffer_string(&printable));
}

static bool pen_begin(const struct pen *pen, enum paint paint)
{
    attrset((int)pen->terminal->paints[pen->fill ?: paint]);
    return pen_room(pen) > 0 && move(pen->row, pen->column) == OK;
}

void pen_write(struct pen *pen, enum paint paint, const char *text)
{
    if (!pen_begin(pen, paint))
        return;
    AUTO(buffer_deinit) struct buffer printable = {0};
    append_printable(pen, &printable, text);
    const char *next = buffer_string(&printable);
    while (*next && pen->skip > 0)
        pen->skip -= wcwidth((wchar_t)text_next_character(&next));

    bool cut = printable_width(next) > pen_room(pen);
    for (const int start = pen->column; *next;) {
        wchar_t character = (wchar_t)text_next_character(&next);
        int width = wcwidth(character);
        if (width > pen_room(pen) - cut)
            break;
        if (width || pen->column > start) /* an accent must not land on someone else's text */
            addnwstr(&character, 1);
        pen->column += width;
    }
    for (; cut && pen->column < pen->end; pen->column++)
        addstr(pen_glyph(pen, "…", "~"));
}

void pen_printf(struct pen *pen, enum paint paint, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_format_list(format, arguments);
    va_end(arguments);
    pen_write(pen, paint, text);
}

void pen_field(struct pen *pen, enum paint paint, int width, const char *text)
{
    struct pen field = pen_split(pen, width);
    pen_write(&field, paint, text);
    pen_finish(&field, paint);
}

void pen_aside(struct pen *pen, const char *text)
{
    int gap = pen_room(pen) - pen_measure(pen, text) - 1;
    if (gap < 2)
        return;
    pen_field(pen, PAINT_PLAIN, gap, "");
    pen_write(pen, PAINT_DIM, text);
}

void pen_finish(struct pen *pen, enum paint paint)
{
    for (bool placed = pen_begin(pen, paint); placed && pen->column < pen->end; pen->column++)
        addch(' ');
}

const char *pen_glyph(const struct pen *pen, const char *fancy, const char *plain)
{
    return pen->terminal->unicode ? fancy : plain;
}

static enum paint paint_of_percent(double percent)
{
    enum style style = style_of_percent(percent);
    return style == STYLE_HOT ? PAINT_HOT : style == STYLE_WARM ? PAINT_WARM : PAINT_PLAIN;
}

void pen_percent(struct pen *pen, uint64_t part, uint64_t whole)
{
    double percent = percent_of(part, whole);
    if (!part)
        pen_field(pen, PAINT_PLAIN, PEN_PERCENT_WIDTH, "");
    else
        pen_printf(pen, paint_of_percent(percent), "%6s ", text_percent(percent, 1).text);
}

void pen_bar(struct pen *pen, enum paint paint, int width, uint64_t part, uint64_t whole)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    struct pen bar = pen_split(pen, width);
    int left = (int)(MIN(percent_of(part, whole), 100) * 8 * width / 100 + 0.5);
    for (; left > 0; left -= 8)
        pen_write(&bar, paint, pen_glyph(pen, eighths[MIN(left, 8)], left >= 4 ? "#" : ""));
    pen_finish(&bar, paint);
}

void pen_hints(struct pen *pen, const char *hints)
{
    for (int length; *hints; hints += length + (hints[length] == ',')) {
        length = (int)strcspn(hints, ",");
        int key = (int)strcspn(hints, "=");
        if (length + 2 > pen_room(pen))
            break;
        pen_printf(pen, PAINT_BAR_KEY, " %.*s", key, hints);
        pen_printf(pen, PAINT_BAR, " %.*s ", length - key - 1, hints + key + 1);
    }
}

#include "view/tui/list.h"

#include "view/tui/terminal.h"
#include <limits.h>
#include <string.h>
#include <wchar.h>

enum {
    MARGIN = 2 /* rows kept in sight beyond the cursor */
};

static size_t minus(size_t from, size_t amount)
{
    return from - MIN(from, amount);
}

bool list_key(struct list *list, int key)
{
    size_t page = (size_t)MAX(list->height - 1, 1);
    switch (key) {
    case KEY_OF(KEY_UP):
        list->cursor = minus(list->cursor, 1);
        break;
    case KEY_OF(KEY_DOWN):
        list->cursor++;
        break;
    case KEY_OF(KEY_PPAGE):
        list->cursor = minus(list->cursor, page);
        list->top = minus(list->top, page);
        break;
    case KEY_OF(KEY_NPAGE):
        list->cursor += page;
        list->top += page;
        break;
    case KEY_OF(KEY_HOME):
        list->cursor = 0;
        break;
    case KEY_OF(KEY_END):
        list->cursor = list->count;
        break;
    default:
        return false;
    }
    list->cursor = MIN(list->cursor, minus(list->count, 1));
    return true;
}

void list_fit(struct list *list, int height)
{
    size_t rows = (size_t)MAX(height, 1);
    size_t margin = MIN(MARGIN, (rows - 1) / 2);
    list->cursor = MIN(list->cursor, minus(list->count, 1));
    if (!list->height)
        list->top = minus(list->cursor, rows / 2);
    list->height = (int)rows;
    list->top = MAX(list->top, minus(list->cursor + margin + 1, rows));
    list->top = MIN(list->top, MIN(minus(list->cursor, margin), minus(list->count, rows)));
}

void list_jump(struct list *list, size_t row)
{
    list->cursor = row;
    if (row < list->top || row >= list->top + (size_t)list->height)
        list->top = minus(row, (size_t)list->height / 2);
}

void search_key(struct search *search, int key)
{
    size_t length = strlen(search->text);
    if (key == KEY_RETURN || key == KEY_ESCAPE)
        search->typing = false;
    if (key == KEY_ESCAPE || key == KEY_CONTROL('u')) {
        length = 0;
    } else if (key == KEY_ERASE) {
        while (length && (search->text[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key < KEY_SPECIAL && length + MB_LEN_MAX < sizeof(search->text)) {
        size_t added = wcrtomb(search->text + length, (wchar_t)key, &(mbstate_t){0});
        length += added == (size_t)-1 ? 0 : added;
    }
    search->text[length] = '\0';
}

bool search_matches(const struct search *search, const char *text)
{
    if (!search->text[0])
        return false;
    bool heeds_case = strpbrk(search->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return heeds_case ? strstr(text, search->text) : strcasestr(text, search->text);
}

/* Panels of terms and their explanations: the help, and what is known about the recording. */
#include "base/memory.h"
#include "view/about.h"
#include "view/tui/panel.h"
#include <string.h>

enum {
    TERM_WIDTH = 20
};

struct text_line {
    const char *term; /* or NULL */
    char *text;       /* NULL in a heading */
};

struct text {
    struct panel panel;
    VECTOR(struct text_line) lines;
};

/* Wraps at spaces, to the width that the screen has now. */
static void add_line(struct text *text, const char *term, const char *words)
{
    size_t width = (size_t)MAX(COLS - (term ? TERM_WIDTH : 0) - 3, 20);
    do {
        size_t length = strlen(words);
        const char *space = length > width ? memrchr(words, ' ', width) : NULL;
        if (space)
            length = (size_t)(space - words);
        vector_push(&text->lines, (struct text_line){term, memory_copy(words, length)});
        words += length + (space != NULL);
        term = term ? "" : NULL;
    } while (*words);
    text->panel.list.count = text->lines.count;
}

static void add_heading(struct text *text, const char *heading)
{
    if (text->lines.count)
        add_line(text, "", "");
    vector_push(&text->lines, (struct text_line){.term = heading});
}

static void deinit(struct panel *panel)
{
    struct text *text = (struct text *)panel;
    vector_for_each(line, &text->lines)
        free(line->text);
    vector_deinit(&text->lines);
}

static const char *row_text(struct panel *panel, size_t row)
{
    return ((struct text *)panel)->lines.items[row].text ?: "";
}

/* There is nothing to select, so the cursor is the first row in sight. */
static void draw(struct panel *panel, int top, int height)
{
    const struct text *text = (struct text *)panel;
    struct list *list = &panel->list;
    list->height = height;
    list->cursor = MIN(list->cursor, list->count - MIN(list->count, (size_t)height));
    for (int row = 0; row < height && list->cursor + (size_t)row < list->count; row++) {
        const struct text_line *line = &text->lines.items[list->cursor + (size_t)row];
        struct pen pen = pen_at(&panel->browser->terminal, top + row);
        if (!line->text) {
            pen_printf(&pen, PAINT_BOLD, " %s", line->term);
            continue;
        }
        bool found = search_matches(&panel->browser->search, line->text);
        pen_printf(&pen, PAINT_ACCENT, " %-*s", line->term ? TERM_WIDTH : 0, line->term ?: "");
        pen_write(&pen, found ? PAINT_MATCH : PAINT_PLAIN, line->text);
    }
}

static void init_info(struct panel *panel)
{
    struct text *text = (struct text *)panel;
    AUTO_FREE char *about = about_text(&panel->browser->scope.subject);
    for (char *rest = about; rest && *rest;)
        add_line(text, NULL, strsep(&rest, "\n"));
}

const struct panel_type info_panel = {
    .name = "Info",
    .hints = "j k=scroll",
    .size = sizeof(struct text),
    .is_whole = true,
    .init = init_info,
    .deinit = deinit,
    .draw = draw,
    .row_text = row_text,
};

static const struct panel_type help_panel = {
    .name = "Help",
    .hints = "j k=scroll",
    .size = sizeof(struct text),
    .deinit = deinit,
    .draw = draw,
    .row_text = row_text,
};

void help_panel_push(struct browser *browser)
{
    static const char *const lines[][2] = {
        {"Everywhere"},
        {"arrows, h j k l", "move; PgUp, PgDn, g and G go further"},
        {"1-6, Tab", "change the panel"},
        {"/  n  N", "search; next match; previous match"},
        {"Esc", "close a panel, end a search, or undo a focus"},
        {"q  Q", "close a panel or quit; quit at once"},
        {"w", "wall clock: only running, runnable or blocked time"},
        {"On a function"},
        {"Enter, s", "its source and disassembly"},
        {"c", "its callers and callees; Enter there jumps to one"},
        {"f", "focus: only the stacks that hold it"},
        {"t", "traces: step along the path from where it first runs"},
        {"Functions, tree and flame graph"},
        {"o", "order by self, total, calls or name"},
        {"Space", "open or close a node; zoom in or out"},
        {"e", "expand all that is heavy below a node"},
        {"i", "invert: from where time is spent to its callers"},
        {"Source and disassembly"},
        {"Enter", "from a line to its instructions; from a call to its target"},
        {"d", "switch between source and disassembly"},
        {"x", "the next place that an inlined function was copied to"},
        {"t", "traces: step along the path from where this line first runs"},
        {"H  ]  [", "the hottest line; the next and previous line that counts"},
        {"Stepping through a trace"},
        {"s  S", "a line forwards; backwards"},
        {"o  O", "the same, over calls"},
        {"i  I", "an instruction forwards; backwards"},
        {"u  U", "out of the function: to its return; back to its call"},
        {"r  R", "run forwards or backwards to the line at the cursor"},
        {"<  >", "the start and the end of the thread"},
        {"t", "the next thread"},
    };
    if (browser->pushed.count && (*vector_last(&browser->pushed))->type == &help_panel)
        return;
    struct text *text = browser_push(browser, &help_panel);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        if (lines[i][1])
            add_line(text, lines[i][0], lines[i][1]);
        else
            add_heading(text, lines[i][0]);
    }
}

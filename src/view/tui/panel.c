#include "view/tui/panel.h"

#include "analysis/function_names.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <string.h>

void panel_draw_rows(struct panel *panel, int top, int height)
{
    struct list *list = &panel->list;
    list_fit(list, height);
    if (!list->count) {
        struct pen pen = pen_at(&panel->browser->terminal, top);
        pen_write(&pen, PAINT_DIM, " Nothing here.");
    }
    for (size_t row = list->top; row < MIN(list->count, list->top + (size_t)height); row++) {
        struct pen pen = pen_at(&panel->browser->terminal, top + (int)(row - list->top));
        pen.fill = row == list->cursor ? PAINT_SELECTED : PAINT_PLAIN;
        panel->type->draw_row(panel, row, &pen);
        pen_finish(&pen, PAINT_PLAIN);
    }
}

bool panel_search_finds(const struct browser *browser, function_id function)
{
    struct recording *recording = browser->scope.recording;
    return search_matches(&browser->search, function_label(recording, function)) ||
           search_matches(&browser->search, function_name(recording, function));
}

void panel_draw_function(const struct panel *panel, struct pen *pen, function_id function,
                         const char *remark)
{
    struct recording *recording = panel->browser->scope.recording;
    const struct function *row = &recording->functions.items[function];
    const char *name = function_label(recording, function);
    const char *module = module_label(recording, row->module);
    enum paint paint = row->flags & FUNCTION_MARKER ? PAINT_DIM : PAINT_PLAIN;
    pen_write(pen, panel_search_finds(panel->browser, function) ? PAINT_MATCH : paint, name);
    if (remark && (int)strlen(remark) < pen_room(pen))
        pen_printf(pen, PAINT_DIM, " %s", remark);
    pen_aside(pen, module);
}

static int count_width(const struct panel *panel)
{
    const struct scope *scope = &panel->browser->scope;
    return (int)MAX(strlen(text_count(scope->whole.count).text),
                    strlen(recording_unit(scope->recording)));
}

void panel_draw_count(const struct panel *panel, struct pen *pen, uint64_t count)
{
    pen_printf(pen, PAINT_DIM, " %*s ", count_width(panel), count ? text_count(count).text : "");
}

void panel_draw_count_title(const struct panel *panel, struct pen *pen, const char *title)
{
    pen_printf(pen, PAINT_PLAIN, " %*s ", count_width(panel),
               title ?: recording_unit(panel->browser->scope.recording));
}

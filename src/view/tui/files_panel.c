/* The source files of a trace, with how much of each ran; then the binaries that have none. */
#include "base/file.h"
#include "base/text.h"
#include "view/tui/panel.h"
#include <string.h>

enum {
    BAR_WIDTH = 8
};

static const struct coverage *coverage_of(const struct panel *panel)
{
    return &panel->browser->scope.coverage;
}

static bool applies(const struct scope *scope)
{
    return scope->recording->info.mode == MODE_TRACE;
}

static void init(struct panel *panel)
{
    const struct coverage *coverage = coverage_of(panel);
    if (browser_failed(panel->browser, scope_need_coverage(&panel->browser->scope)))
        return;
    panel->list.count = coverage->files.count + coverage->modules.count;
    if (coverage->problems.count)
        browser_say(panel->browser, "%s", coverage->problems.items[0]);
}

static bool key(struct panel *panel, int key)
{
    const struct coverage *coverage = coverage_of(panel);
    if (key != KEY_RETURN)
        return false;
    if (panel->list.cursor < coverage->files.count)
        source_panel_push_file(panel->browser, &coverage->files.items[panel->list.cursor]);
    else
        browser_say(panel->browser, "no sources: open its functions from the first panel");
    return true;
}

static void draw_heading(struct panel *panel, struct pen *pen)
{
    const struct coverage_ratio *lines = &coverage_of(panel)->totals.lines;
    pen_printf(pen, PAINT_PLAIN, " Lines %*s  Funcs Branch  File", BAR_WIDTH, "");
    if (lines->all)
        pen_printf(pen, PAINT_PLAIN, " (%s of %s lines ran)", text_count(lines->run).text,
                   text_count(lines->all).text);
}

static const char *row_text(struct panel *panel, size_t row)
{
    const struct coverage *coverage = coverage_of(panel);
    return row < coverage->files.count ? coverage->files.items[row].path
                                       : coverage->modules.items[row - coverage->files.count].path;
}

static void draw_ratio(struct pen *pen, struct coverage_ratio ratio)
{
    if (ratio.all)
        pen_printf(pen, ratio.run ? PAINT_PLAIN : PAINT_DIM, "%5.1f%% ",
                   percent_of(ratio.run, ratio.all));
    else
        pen_field(pen, PAINT_PLAIN, PEN_PERCENT_WIDTH, "");
}

static void draw_row(struct panel *panel, size_t row, struct pen *pen)
{
    const struct coverage *coverage = coverage_of(panel);
    bool is_file = row < coverage->files.count;
    struct coverage_totals totals = {0};
    if (is_file)
        totals = coverage->files.items[row].totals;
    else
        totals.functions = coverage->modules.items[row - coverage->files.count].functions;
    draw_ratio(pen, totals.lines);
    pen_bar(pen, PAINT_ACCENT, BAR_WIDTH, totals.lines.run, totals.lines.all);
    pen_write(pen, PAINT_PLAIN, " ");
    draw_ratio(pen, totals.functions);
    draw_ratio(pen, totals.branches);

    const char *path = row_text(panel, row), *name = file_base_name(path);
    pen_write(pen, PAINT_PLAIN, " ");
    pen_write(pen, search_matches(&panel->browser->search, path) ? PAINT_MATCH : PAINT_PLAIN, name);
    pen_printf(pen, PAINT_DIM, "  %.*s", (int)(name - path), path);
}

const struct panel_type files_panel = {
    .name = "Coverage",
    .hints = "Enter=source,/=search",
    .starts_steps = true,
    .is_whole = true,
    .size = sizeof(struct panel),
    .applies = applies,
    .init = init,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .key = key,
    .row_text = row_text,
};

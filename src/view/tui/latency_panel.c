/* The histogram and the slowest calls of each timed function. Choosing a bar or a call narrows the
 * other panels to it. */
#include "analysis/function_names.h"
#include "analysis/latency/call_values.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/latency_notes.h"
#include "view/tui/panel.h"
#include <inttypes.h>

enum {
    SLOWEST_SHOWN = 20,
    CAUSES_SHOWN = 5,
    BAR_WIDTH = 40
};

struct row {
    char *text;
    enum paint paint;
    function_id function;
    const struct function_latency *latency;
    size_t first, count; /* of its calls: those that the row stands for */
    size_t most;         /* of a bar: the calls of the longest */
};

struct latency_tab {
    struct panel panel;
    VECTOR(struct row) rows;
};

static void add_note(struct latency_tab *tab, enum paint paint, function_id function, char *text)
{
    vector_push(&tab->rows, (struct row){text, paint, function});
}

static void add_bars(struct latency_tab *tab, const struct function_latency *function)
{
    size_t most = 0;
    vector_for_each(bar, &function->histogram)
        most = MAX(most, bar->count);
    vector_for_each(bar, &function->histogram) {
        AUTO_FREE char *range = latency_notes_bar(bar);
        vector_push(&tab->rows,
                    (struct row){string_format("%s %12s  ", range, text_count(bar->count).text),
                                 PAINT_PLAIN, function->function, function, bar->first, bar->count,
                                 most});
    }
}

static void add_slowest(struct latency_tab *tab, const struct function_latency *function)
{
    const struct scope *scope = &tab->panel.browser->scope;
    add_note(tab, PAINT_DIM, 0,
             string_copy("     Call  Duration  Instructions  Arguments and result"));
    for (size_t i = 0; i < MIN(function->calls.count, SLOWEST_SHOWN); i++) {
        const struct timed_call *call = function->calls.items[i];
        AUTO_FREE char *values = call_values_describe(scope->recording, call);
        char *text = string_format("%9" PRIu64 " %9s %13s  %s",
                                   timed_call_number(&scope->latency.calls, call),
                                   text_duration(call->duration).text,
                                   text_count(timed_call_facts(call).instructions).text, values);
        vector_push(&tab->rows,
                    (struct row){text, PAINT_PLAIN, function->function, function, i, 1});
    }
}

static void add_explanation(struct latency_tab *tab, const struct function_latency *function)
{
    struct browser *browser = tab->panel.browser;
    const struct explanation *explanation;
    if (browser_failed(browser, scope_explain(&browser->scope, function, &explanation)))
        return;
    add_note(tab, PAINT_DIM, 0, latency_notes_comparison(explanation));
    for (size_t i = 0; i < MIN(explanation->causes.count, CAUSES_SHOWN); i++) {
        const struct latency_cause *cause = &explanation->causes.items[i];
        AUTO_FREE char *text = latency_notes_cause(browser->scope.recording, cause);
        add_note(tab, PAINT_PLAIN, cause->function,
                 string_format("%19s  %s", text_duration((uint64_t)cause->extra_ns).text, text));
    }
}

static bool applies(const struct scope *scope)
{
    return recording_has_timed_calls(scope->recording);
}

static bool is_chosen(const struct scope *scope, const struct row *row)
{
    return row->count && scope->narrowing.calls == row->latency->calls.items + row->first &&
           scope->narrowing.call_count == row->count;
}

static void init(struct panel *panel)
{
    struct latency_tab *tab = (struct latency_tab *)panel;
    struct scope *scope = &panel->browser->scope;
    if (browser_failed(panel->browser, scope_need_latency(scope)))
        return;
    vector_for_each(function, &scope->latency.functions) {
        AUTO_FREE char *summary = latency_notes_summary(function);
        add_note(
            tab, PAINT_BOLD, function->function,
            string_format("%s: %s", function_label(scope->recording, function->function), summary));
        add_note(tab, PAINT_DIM, 0, latency_notes_exceptions(function));
        add_bars(tab, function);
        add_explanation(tab, function);
        add_slowest(tab, function);
        add_note(tab, PAINT_PLAIN, 0, string_copy(""));
    }
    panel->list.count = tab->rows.count;
    vector_for_each(row, &tab->rows)
        if (is_chosen(scope, row))
            panel->list.cursor = (size_t)(row - tab->rows.items);
}

static void deinit(struct panel *panel)
{
    struct latency_tab *tab = (struct latency_tab *)panel;
    vector_for_each(row, &tab->rows)
        free(row->text);
    vector_deinit(&tab->rows);
}

static bool key(struct panel *panel, int key)
{
    struct latency_tab *tab = (struct latency_tab *)panel;
    const struct row *row = tab->rows.count ? &tab->rows.items[panel->list.cursor] : NULL;
    if (!row || !row->count || (key != ' ' && key != KEY_RETURN))
        return false;
    struct narrowing narrowing = panel->browser->scope.narrowing;
    bool undoes = is_chosen(&panel->browser->scope, row);
    narrowing.calls = undoes ? NULL : row->latency->calls.items + row->first;
    narrowing.call_count = undoes ? 0 : row->count;
    browser_narrow(panel->browser, narrowing);
    return true;
}

static void draw_heading(struct panel *panel, struct pen *pen)
{
    pen_write(pen, PAINT_PLAIN, " " LATENCY_DISCLAIMER);
}

static void draw_row(struct panel *panel, size_t index, struct pen *pen)
{
    const struct row *row = &((struct latency_tab *)panel)->rows.items[index];
    pen_write(pen, PAINT_BOLD, is_chosen(&panel->browser->scope, row) ? "*" : " ");
    pen_write(pen, search_matches(&panel->browser->search, row->text) ? PAINT_MATCH : row->paint,
              row->text);
    if (row->most && row->count)
        pen_bar(pen, PAINT_PLAIN, BAR_WIDTH, MAX(row->count * BAR_WIDTH, row->most),
                row->most * BAR_WIDTH);
}

static const char *row_text(struct panel *panel, size_t index)
{
    return ((struct latency_tab *)panel)->rows.items[index].text;
}

static function_id function(struct panel *panel)
{
    const struct latency_tab *tab = (struct latency_tab *)panel;
    return tab->rows.count ? tab->rows.items[panel->list.cursor].function : 0;
}

const struct panel_type latency_panel = {
    .name = "Latency",
    .hints = "Enter=narrow to this bar or call,s=source,/=search",
    .size = sizeof(struct latency_tab),
    .is_whole = true,
    .applies = applies,
    .init = init,
    .deinit = deinit,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .key = key,
    .row_text = row_text,
    .function = function,
};

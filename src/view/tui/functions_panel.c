/* Every function with its self and total, in an order of the user's choice. */
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/tui/panel.h"
#include <string.h>

enum order {
    ORDER_SELF,
    ORDER_TOTAL,
    ORDER_CALLS,
    ORDER_NAME,
    ORDER_COUNT
};

enum {
    BAR_WIDTH = 8
};

struct functions {
    struct panel panel;
    struct breakdown breakdown;
    enum order order;
    uint64_t most_self;
    int calls_width;
};

static void init(struct panel *panel)
{
    struct functions *functions = (struct functions *)panel;
    breakdown_of_profile(&panel->browser->scope.profile, BY_FUNCTION, &functions->breakdown);
    panel->list.count = functions->breakdown.rows.count;
    functions->calls_width = (int)strlen("Calls");
    vector_for_each(row, &functions->breakdown.rows) {
        functions->most_self = MAX(functions->most_self, row->self);
        if (row->calls)
            functions->calls_width =
                MAX(functions->calls_width, (int)strlen(text_count(row->calls).text));
    }
}

static void deinit(struct panel *panel)
{
    breakdown_deinit(&((struct functions *)panel)->breakdown);
}

static int compare_rows(const void *first, const void *second, void *context)
{
    const struct breakdown_row *a = first, *b = second;
    const struct functions *functions = context;
    const struct recording *recording = functions->panel.browser->scope.recording;
    int order = 0;
    if (functions->order == ORDER_CALLS)
        order = COMPARE(b->calls, a->calls);
    else if (functions->order == ORDER_TOTAL)
        order = COMPARE(b->total, a->total);
    else if (functions->order == ORDER_SELF)
        order = COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total);
    return order
               ?: strcmp(lookup_function_name(recording, a->id),
                         lookup_function_name(recording, b->id));
}

static bool key(struct panel *panel, int key)
{
    struct functions *functions = (struct functions *)panel;
    struct breakdown *breakdown = &functions->breakdown;
    if (key != 'o' || !breakdown->rows.count)
        return false;
    do
        functions->order = (functions->order + 1) % ORDER_COUNT;
    while ((functions->order == ORDER_CALLS && !breakdown->has_calls) ||
           (functions->order == ORDER_TOTAL && !breakdown->has_totals));
    qsort_r(breakdown->rows.items, breakdown->rows.count, sizeof(struct breakdown_row),
            compare_rows, functions);
    list_jump(&panel->list, 0);
    return true;
}

static void draw_heading(struct panel *panel, struct pen *pen)
{
    const struct functions *functions = (struct functions *)panel;
    const char *marks[ORDER_COUNT] = {" ", " ", " ", " "};
    marks[functions->order] = pen_glyph(pen, "▾", "v");
    pen_printf(pen, PAINT_PLAIN, "  Self%s%*s", marks[ORDER_SELF], BAR_WIDTH, "");
    panel_draw_count_title(panel, pen, NULL);
    if (functions->breakdown.has_totals)
        pen_printf(pen, PAINT_PLAIN, " Total%s", marks[ORDER_TOTAL]);
    if (functions->breakdown.has_calls)
        pen_printf(pen, PAINT_PLAIN, " %*s%s", functions->calls_width, "Calls", marks[ORDER_CALLS]);
    pen_printf(pen, PAINT_PLAIN, " Function%s", marks[ORDER_NAME]);
}

static void draw_row(struct panel *panel, size_t index, struct pen *pen)
{
    const struct functions *functions = (struct functions *)panel;
    const struct breakdown *breakdown = &functions->breakdown;
    const struct breakdown_row *row = &breakdown->rows.items[index];
    enum thread_state state = STATE_RUNNING; /* the one that it was mostly in */
    for (enum thread_state other = state; other < STATE_COUNT; other++)
        state = row->by_state[other] > row->by_state[state] ? other : state;
    pen_percent(pen, row->self, breakdown->count);
    pen_bar(pen, PAINT_RUNNING + state, BAR_WIDTH, row->self, functions->most_self);
    panel_draw_count(panel, pen, row->self);
    if (breakdown->has_totals)
        pen_percent(pen, row->total, breakdown->count);
    if (breakdown->has_calls)
        pen_printf(pen, PAINT_DIM, " %*s ", functions->calls_width,
                   row->calls ? text_count(row->calls).text : "");
    pen_write(pen, PAINT_PLAIN, " ");
    panel_draw_function(panel, pen, row->id, state ? thread_state_name(state) : NULL);
}

static function_id row_function(struct panel *panel, size_t row)
{
    return ((struct functions *)panel)->breakdown.rows.items[row].id;
}

const struct panel_type functions_panel = {
    .name = "Functions",
    .hints = "Enter=source,c=callers,f=focus,/=search,o=order",
    .starts_steps = true,
    .size = sizeof(struct functions),
    .init = init,
    .deinit = deinit,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .key = key,
    .row_function = row_function,
};

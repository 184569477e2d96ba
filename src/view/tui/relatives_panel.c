/* One function between its callers and its callees. Enter moves to one of them. */
#include "analysis/trace/call_counts.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/tui/panel.h"

enum relation {
    CALLER,
    ITSELF,
    CALLEE,
    RELATION_COUNT
};

struct relative {
    enum relation relation;
    function_id function;
    uint64_t amount; /* of the profile; without stacks, calls */
};

struct relatives {
    struct panel panel;
    VECTOR(struct relative) rows;
    uint64_t self, total;
};

/* Only the outermost call of a recursion counts, so the amounts add up to the function's total. */
static void sum_stacks(struct relatives *relatives, function_id function, struct map *amounts)
{
    const struct call_tree *tree = scope_tree(&relatives->panel.browser->scope, false);
    const struct call_node *nodes = tree->nodes.items;
    AUTO_FREE bool *inside = memory_allocate(tree->nodes.count, sizeof(bool));
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct call_node *node = &nodes[id];
        inside[id] = inside[node->parent] || node->function == function;
        if (node->function == function)
            relatives->self += node->self;
        if (node->function != function || inside[node->parent])
            continue;
        relatives->total += node->total;
        if (node->parent)
            map_at(amounts, map_key(CALLER, nodes[node->parent].function))->value += node->total;
        for (uint32_t child = node->first_child; child; child = nodes[child].next_sibling)
            map_at(amounts, map_key(CALLEE, nodes[child].function))->value += nodes[child].total;
    }
}

static void sum_calls(struct relatives *relatives, function_id function, struct map *amounts)
{
    struct browser *browser = relatives->panel.browser;
    AUTO(map_deinit) struct map calls = {0};
    browser_failed(browser, call_counts_collect(&browser->scope.subject, &calls));
    map_for_each(call, &calls) {
        function_id caller = (function_id)(call->key >> 32), callee = (function_id)call->key;
        if (caller == function)
            map_at(amounts, map_key(CALLEE, callee))->value = call->value;
        if (callee == function) {
            map_at(amounts, map_key(CALLER, caller))->value = call->value;
            relatives->total += call->value;
        }
    }
}

/* The heaviest stand next to the function. */
static int compare_rows(const void *first, const void *second)
{
    const struct relative *a = first, *b = second;
    int heavier = COMPARE(a->amount, b->amount) ?: COMPARE(a->function, b->function);
    return COMPARE(a->relation, b->relation) ?: a->relation == CALLER ? heavier : -heavier;
}

static void deinit(struct panel *panel)
{
    vector_deinit(&((struct relatives *)panel)->rows);
}

static function_id row_function(struct panel *panel, size_t row)
{
    return ((struct relatives *)panel)->rows.items[row].function;
}

static bool key(struct panel *panel, int key)
{
    const struct relative *row = &((struct relatives *)panel)->rows.items[panel->list.cursor];
    if (key == KEY_RETURN && row->relation != ITSELF)
        relatives_panel_push(panel->browser, row->function);
    return row->relation == ITSELF ? key == 'c' : key == KEY_RETURN;
}

static void draw_heading(struct panel *panel, struct pen *pen)
{
    bool has_stacks = panel->browser->scope.whole.has_stacks;
    pen_write(pen, PAINT_PLAIN, has_stacks ? " Total " : "");
    panel_draw_count_title(panel, pen, has_stacks ? NULL : "Calls");
    pen_write(pen, PAINT_PLAIN, " Callers above, callees below");
}

static void draw_row(struct panel *panel, size_t index, struct pen *pen)
{
    static const char *const arrows[RELATION_COUNT][2] = {
        {" ┌ ", " / "}, {" ▶ ", " > "}, {"   └ ", "   \\ "}};
    const struct relatives *relatives = (struct relatives *)panel;
    const struct relative *row = &relatives->rows.items[index];
    const struct profile *profile = &panel->browser->scope.profile;
    bool itself = row->relation == ITSELF;
    if (profile->has_stacks)
        pen_percent(pen, row->amount, profile->count);
    panel_draw_count(panel, pen, row->amount);
    if (itself && !pen->fill)
        pen->fill = PAINT_BOLD;
    pen_write(pen, PAINT_ACCENT,
              pen_glyph(pen, arrows[row->relation][0], arrows[row->relation][1]));
    AUTO_FREE char *self = string_format(
        "(self %s)", text_percent(percent_of(relatives->self, profile->count), 1).text);
    panel_draw_function(panel, pen, row->function, itself && profile->has_stacks ? self : NULL);
}

static const struct panel_type relatives_panel = {
    .name = "Callers",
    .hints = "Enter=go to,s=source,f=focus,/=search",
    .size = sizeof(struct relatives),
    .deinit = deinit,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .key = key,
    .row_function = row_function,
};

void relatives_panel_push(struct browser *browser, function_id function)
{
    struct relatives *relatives = browser_push(browser, &relatives_panel);
    AUTO(map_deinit) struct map amounts = {0};
    (browser->scope.whole.has_stacks ? sum_stacks : sum_calls)(relatives, function, &amounts);
    map_at(&amounts, map_key(ITSELF, function))->value = relatives->total;
    map_for_each(entry, &amounts) {
        enum relation relation = (enum relation)(entry->key >> 32);
        vector_push(&relatives->rows,
                    (struct relative){relation, (function_id)entry->key, entry->value});
        relatives->panel.list.cursor += relation == CALLER;
    }
    vector_sort(&relatives->rows, compare_rows);
    relatives->panel.list.count = relatives->rows.count;
}

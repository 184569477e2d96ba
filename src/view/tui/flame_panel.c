/* A flame graph in character cells, callers above callees. The list's rows are its depths. */
#include "analysis/function_names.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/tui/tree_search.h"
#include <string.h>

struct box {
    uint32_t node;
    int left, right; /* columns */
    uint64_t before; /* how much of the zoomed node lies to its left */
};

struct flame {
    struct panel panel;
    const struct call_tree *tree;
    uint32_t zoomed, selected;
    VECTOR(struct box) boxes; /* by depth, then from left to right */
};

static const struct call_node *node_at(const struct flame *flame, uint32_t node)
{
    return &flame->tree->nodes.items[node];
}

static uint32_t first_child(const struct flame *flame, uint32_t node)
{
    return scope_first_child(&flame->panel.browser->scope, flame->tree, node);
}

static int column_of(const struct flame *flame, uint64_t amount)
{
    return (int)(percent_of(amount, node_at(flame, flame->zoomed)->total) * COLS / 100 + 0.5);
}

/* Leaves out the nodes that cover no whole column. */
static void lay_out(struct flame *flame)
{
    uint32_t depth = node_at(flame, flame->zoomed)->depth;
    vector_resize(&flame->boxes, depth + 1);
    for (uint32_t node = flame->zoomed, row = depth + 1; row--; node = node_at(flame, node)->parent)
        flame->boxes.items[row] = (struct box){.node = node, .right = COLS};

    for (size_t parent = depth; parent < flame->boxes.count; parent++) {
        uint64_t before = flame->boxes.items[parent].before;
        uint32_t node = first_child(flame, flame->boxes.items[parent].node);
        for (; node; node = node_at(flame, node)->next_sibling) {
            uint64_t total = node_at(flame, node)->total;
            struct box box = {node, column_of(flame, before), column_of(flame, before + total),
                              before};
            if (box.left == box.right || !column_of(flame, total))
                break;
            vector_push(&flame->boxes, box);
            before += total;
        }
    }
}

static const struct box *box_of(const struct flame *flame, uint32_t node)
{
    vector_for_each(box, &flame->boxes) {
        if (box->node == node)
            return box;
    }
    return NULL;
}

/* Selects a node, zooming out or in as far as it takes to see it. */
static void select_node(struct flame *flame, uint32_t node)
{
    flame->selected = node;
    lay_out(flame);
    if (box_of(flame, node))
        return;
    flame->zoomed = node;
    while (flame->zoomed && node_at(flame, node_at(flame, flame->zoomed)->parent)->total / 8 <=
                                node_at(flame, node)->total)
        flame->zoomed = node_at(flame, flame->zoomed)->parent;
    lay_out(flame);
    if (!box_of(flame, node)) {
        flame->zoomed = node;
        lay_out(flame);
    }
}

static void init(struct panel *panel)
{
    struct flame *flame = (struct flame *)panel;
    struct browser *browser = panel->browser;
    flame->tree = scope_tree(&browser->scope, browser->invert);
    if (!browser->invert)
        flame->selected = tree_starting_node(flame->tree, browser->scope.narrowing.focus);
}

static void deinit(struct panel *panel)
{
    vector_deinit(&((struct flame *)panel)->boxes);
}

/* The next box at the same depth, or where there is none a sibling too narrow to have a box. */
static uint32_t neighbour(const struct flame *flame, int direction)
{
    const struct call_node *selected = node_at(flame, flame->selected);
    const struct box *box = box_of(flame, flame->selected);
    size_t next = box ? (size_t)(box - flame->boxes.items + direction) : SIZE_MAX;
    if (next < flame->boxes.count &&
        node_at(flame, flame->boxes.items[next].node)->depth == selected->depth)
        return flame->boxes.items[next].node;
    if (direction > 0)
        return selected->next_sibling ?: flame->selected;
    uint32_t node = node_at(flame, selected->parent)->first_child;
    while (node && node_at(flame, node)->next_sibling != flame->selected)
        node = node_at(flame, node)->next_sibling;
    return node && flame->selected ? node : flame->selected;
}

static bool key(struct panel *panel, int key)
{
    struct flame *flame = (struct flame *)panel;
    uint32_t node = flame->selected;
    int steps = key == KEY_OF(KEY_PPAGE) || key == KEY_OF(KEY_NPAGE) ? panel->list.height : 1;
    if (key == KEY_OF(KEY_UP) || key == KEY_OF(KEY_PPAGE)) {
        while (steps--)
            node = node_at(flame, node)->parent;
    } else if (key == KEY_OF(KEY_DOWN) || key == KEY_OF(KEY_NPAGE) || key == KEY_OF(KEY_END)) {
        while ((steps-- > 0 || key == KEY_OF(KEY_END)) && first_child(flame, node))
            node = first_child(flame, node);
    } else if (key == KEY_OF(KEY_LEFT) || key == KEY_OF(KEY_RIGHT)) {
        node = neighbour(flame, key == KEY_OF(KEY_LEFT) ? -1 : 1);
    } else if (key == KEY_OF(KEY_HOME)) {
        node = flame->zoomed = 0;
    } else if (key == ' ' || key == 'z') {
        flame->zoomed = flame->zoomed == node ? 0 : node;
    } else if (key == KEY_ESCAPE && flame->zoomed) {
        flame->zoomed = 0;
        lay_out(flame);
        while (!box_of(flame, node))
            node = node_at(flame, node)->parent;
    } else {
        return tree_invert_key(panel, key);
    }
    select_node(flame, node);
    return true;
}

static bool find(struct panel *panel, int direction)
{
    struct flame *flame = (struct flame *)panel;
    uint32_t found = tree_search(panel->browser, flame->selected, direction);
    if (found) {
        flame->zoomed = 0;
        select_node(flame, found);
    }
    return found;
}

static enum paint paint_of_box(const struct flame *flame, const struct box *box)
{
    const struct recording *recording = flame->tree->recording;
    const struct call_node *node = node_at(flame, box->node);
    const struct function *function = &recording->functions.items[node->function];
    if (box->node == flame->selected)
        return PAINT_SELECTED;
    if (box->node && panel_search_finds(flame->panel.browser, node->function))
        return PAINT_MATCH;
    enum paint paint = PAINT_BOX_PROGRAM;
    if (!box->node || function->flags & FUNCTION_MARKER ||
        node->depth < node_at(flame, flame->zoomed)->depth)
        paint = PAINT_BOX_QUIET;
    else if (recording->modules.items[function->module].kind == MODULE_KERNEL)
        paint = PAINT_BOX_KERNEL;
    else if (strstr(lookup_module_name(recording, function->module), ".so"))
        paint = PAINT_BOX_LIBRARY;
    return paint + node->depth % 2;
}

static void draw(struct panel *panel, int top, int height)
{
    struct flame *flame = (struct flame *)panel;
    select_node(flame, flame->selected);
    panel->list.count = node_at(flame, vector_last(&flame->boxes)->node)->depth + 1;
    list_jump(&panel->list, node_at(flame, flame->selected)->depth);
    list_fit(&panel->list, height);
    /* What a function calls says more than its callers do. */
    size_t above = MIN(panel->list.cursor, (size_t)height / 3);
    size_t lowest_top = panel->list.count - MIN(panel->list.count, (size_t)height);
    panel->list.top = MAX(panel->list.top, MIN(panel->list.cursor - above, lowest_top));
    vector_for_each(box, &flame->boxes) {
        size_t row = node_at(flame, box->node)->depth - panel->list.top;
        if (row >= (size_t)height)
            continue;
        struct pen pen = pen_at(&panel->browser->terminal, top + (int)row);
        pen.column = box->left;
        pen.end = box->right;
        pen.fill = paint_of_box(flame, box);
        pen_write(&pen, PAINT_PLAIN, pen_glyph(&pen, "▏", "|"));
        if (pen_room(&pen) > 2)
            pen_write(&pen, PAINT_PLAIN,
                      box->node ? function_label(flame->tree->recording,
                                                 node_at(flame, box->node)->function)
                                : call_tree_name(flame->tree, 0));
        while (!pen.terminal->colour && pen_room(&pen) > 0)
            pen_write(&pen, PAINT_PLAIN, "_");
        pen_finish(&pen, PAINT_PLAIN);
    }
}

static void draw_heading(struct panel *panel, struct pen *pen)
{
    const struct flame *flame = (struct flame *)panel;
    const struct call_node *node = node_at(flame, flame->selected);
    uint64_t whole = node_at(flame, 0)->total;
    pen_printf(pen, PAINT_PLAIN, " %s (%s)", text_percent(percent_of(node->total, whole), 1).text,
               text_count(node->total).text);
    if (panel->browser->invert)
        pen_write(pen, PAINT_PLAIN, ", inverted  ");
    else
        pen_printf(pen, PAINT_PLAIN, ", self %s  ",
                   text_percent(percent_of(node->self, whole), 1).text);
    if (node->function)
        panel_draw_function(panel, pen, node->function, node->inlined ? "inlined" : NULL);
}

static function_id selected_function(struct panel *panel)
{
    const struct flame *flame = (struct flame *)panel;
    return node_at(flame, flame->selected)->function;
}

const struct panel_type flame_panel = {
    .name = "Flame",
    .hints = "Enter=source,Space=zoom,i=invert,f=focus,/=search,c=callers",
    .size = sizeof(struct flame),
    .applies = tree_applies,
    .init = init,
    .deinit = deinit,
    .draw_heading = draw_heading,
    .draw = draw,
    .key = key,
    .find = find,
    .function = selected_function,
};

/* The call tree, with nodes that open and close. */
#include "view/tui/tree_search.h"

struct tree_outline {
    struct panel panel;
    const struct call_tree *tree;
    struct map open; /* its keys are nodes */
    u32_vector rows; /* the nodes in sight */
};

static const struct call_node *node_at(const struct tree_outline *outline, uint32_t node)
{
    return &outline->tree->nodes.items[node];
}

static uint32_t first_child(const struct tree_outline *outline, uint32_t node)
{
    return scope_first_child(&outline->panel.browser->scope, outline->tree, node);
}

static bool is_open(const struct tree_outline *outline, uint32_t node)
{
    return map_find(&outline->open, node);
}

static void set_open(struct tree_outline *outline, uint32_t node, bool open)
{
    if (open && first_child(outline, node))
        map_at(&outline->open, node);
    else
        map_remove(&outline->open, node);
}

static uint32_t selected_node(const struct tree_outline *outline)
{
    return outline->rows.count ? outline->rows.items[outline->panel.list.cursor] : 0;
}

/* Opens the way to a node, lists the rows again and puts the cursor on it. */
static void show_node(struct tree_outline *outline, uint32_t wanted)
{
    for (uint32_t node = wanted; node;) {
        node = node_at(outline, node)->parent;
        set_open(outline, node, true);
    }
    outline->rows.count = 0;
    for (uint32_t node = node_at(outline, 0)->first_child; node;
         node = call_tree_next(outline->tree, node, is_open(outline, node))) {
        if (node == wanted)
            list_jump(&outline->panel.list, outline->rows.count);
        vector_push(&outline->rows, node);
    }
    outline->panel.list.count = outline->rows.count;
}

/* Opens the nodes from `top` down that hold at least `least`. */
static void open_heavy(struct tree_outline *outline, uint32_t top, uint64_t least)
{
    uint32_t node = top;
    do {
        bool heavy = node_at(outline, node)->total >= least;
        if (heavy)
            set_open(outline, node, true);
        node = call_tree_next(outline->tree, node, heavy);
    } while (node && node_at(outline, node)->depth > node_at(outline, top)->depth);
}

static void init(struct panel *panel)
{
    struct tree_outline *outline = (struct tree_outline *)panel;
    outline->tree = scope_tree(&panel->browser->scope, panel->browser->invert);
    if (!panel->browser->invert)
        open_heavy(outline, 0, MAX(node_at(outline, 0)->total / 5, 1));
    bool invert = panel->browser->invert;
    show_node(outline,
              invert ? 0
                     : tree_starting_node(outline->tree, panel->browser->scope.narrowing.focus));
}

static void deinit(struct panel *panel)
{
    struct tree_outline *outline = (struct tree_outline *)panel;
    map_deinit(&outline->open);
    vector_deinit(&outline->rows);
}

static bool key(struct panel *panel, int key)
{
    struct tree_outline *outline = (struct tree_outline *)panel;
    uint32_t node = selected_node(outline);
    const struct call_node *row = node_at(outline, node);
    bool open = is_open(outline, node);
    if (key == KEY_OF(KEY_RIGHT) && open)
        node = row->first_child;
    else if (key == KEY_OF(KEY_LEFT) && !open)
        node = row->parent ?: node;
    else if (key == KEY_OF(KEY_RIGHT) || key == KEY_OF(KEY_LEFT) || key == ' ')
        set_open(outline, node, !open);
    else if (key == '*' || key == 'e')
        open_heavy(outline, node, MAX(row->total / 100, 1));
    else
        return tree_invert_key(panel, key);
    show_node(outline, node);
    return true;
}

static bool find(struct panel *panel, int direction)
{
    struct tree_outline *outline = (struct tree_outline *)panel;
    uint32_t found = tree_search(panel->browser, selected_node(outline), direction);
    if (found)
        show_node(outline, found);
    return found;
}

static void draw_heading(struct panel *panel, struct pen *pen)
{
    pen_write(pen, PAINT_PLAIN, " Total ");
    panel_draw_count_title(panel, pen, NULL);
    pen_write(pen, PAINT_PLAIN,
              panel->browser->invert ? " Function, then its callers" : "  Self  Function");
}

static void draw_row(struct panel *panel, size_t index, struct pen *pen)
{
    const struct tree_outline *outline = (struct tree_outline *)panel;
    uint32_t node = outline->rows.items[index];
    bool has_children = first_child(outline, node);
    const struct call_node *row = node_at(outline, node);
    uint64_t whole = node_at(outline, 0)->total;
    pen_percent(pen, row->total, whole);
    panel_draw_count(panel, pen, row->total);
    if (!panel->browser->invert)
        pen_percent(pen, row->self, whole);

    /* A deep tree slides left, so that names near the cursor keep most of the row. */
    int room = pen_room(pen);
    int origin = MAX(1, (int)node_at(outline, selected_node(outline))->depth - room / 3);
    int indent = (int)row->depth - origin;
    pen_write(pen, PAINT_DIM, indent < 0 ? pen_glyph(pen, "‹", "<") : " ");
    pen_field(pen, PAINT_PLAIN, MIN(indent, 2 * room / 3), "");
    const char *twisty =
        is_open(outline, node) ? pen_glyph(pen, "▾", "-") : pen_glyph(pen, "▸", "+");
    pen_printf(pen, PAINT_ACCENT, "%s ", has_children ? twisty : " ");
    panel_draw_function(panel, pen, row->function, row->inlined ? "inlined" : NULL);
}

static function_id selected_function(struct panel *panel)
{
    const struct tree_outline *outline = (struct tree_outline *)panel;
    return node_at(outline, selected_node(outline))->function;
}

const struct panel_type tree_panel = {
    .name = "Tree",
    .hints = "Enter=source,Space=open,e=expand,i=invert,f=focus,/=search,c=callers",
    .size = sizeof(struct tree_outline),
    .applies = tree_applies,
    .init = init,
    .deinit = deinit,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .key = key,
    .find = find,
    .function = selected_function,
};

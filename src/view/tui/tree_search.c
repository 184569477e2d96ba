#include "view/tui/tree_search.h"

#include "base/memory.h"
#include "base/text.h"

/* Negative if the first comes earlier in order of falling total. */
static int compare_nodes(const struct call_tree *tree, uint32_t a, uint32_t b)
{
    return COMPARE(tree->nodes.items[b].total, tree->nodes.items[a].total) ?: COMPARE(a, b);
}

uint32_t tree_search(struct browser *browser, uint32_t from, int direction)
{
    const struct call_tree *tree = scope_tree(&browser->scope, browser->invert);
    const struct recording *recording = tree->recording;
    AUTO_FREE bool *matches = memory_allocate(recording->functions.count, sizeof(bool));
    for (function_id function = 1; function < recording->functions.count; function++)
        matches[function] = panel_search_finds(browser, function);
    if (browser->invert)
        inverted_tree_reach(&browser->scope.inverted, matches);

    bool from_start = !direction || !matches[tree->nodes.items[from].function];
    int sign = direction < 0 ? -1 : 1;
    uint32_t first = 0, next = 0;
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        if (!matches[tree->nodes.items[node].function])
            continue;
        if (!first || sign * compare_nodes(tree, node, first) < 0)
            first = node;
        if (!from_start && sign * compare_nodes(tree, node, from) > 0 &&
            (!next || sign * compare_nodes(tree, node, next) < 0))
            next = node;
    }
    return next ?: first;
}

uint32_t tree_starting_node(const struct call_tree *tree, function_id focus)
{
    const struct call_node *nodes = tree->nodes.items;
    uint32_t best = 0;
    for (uint32_t node = 1; focus && node < tree->nodes.count; node++) {
        if (nodes[node].function == focus && (!best || nodes[node].total > nodes[best].total))
            best = node;
    }
    if (best)
        return best;
    while (nodes[best].first_child &&
           percent_of(nodes[nodes[best].first_child].total, nodes[0].total) > 90)
        best = nodes[best].first_child;
    return best;
}

bool tree_invert_key(struct panel *panel, int key)
{
    if (key != 'i')
        return false;
    panel->browser->invert = !panel->browser->invert;
    panel->browser->stale = true;
    return true;
}

bool tree_applies(const struct scope *scope)
{
    return scope->whole.has_stacks;
}

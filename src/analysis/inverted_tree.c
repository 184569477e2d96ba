#include "analysis/inverted_tree.h"

#include "base/memory.h"
#include "base/text.h"

/* The root and the groups have the same numbers in both trees. */
static bool is_function(const struct call_tree *tree, uint32_t node)
{
    return node > tree->groups.count;
}

static void list_cursors(struct inverted_tree *inverted, uint32_t group)
{
    const struct call_tree *plain = inverted->plain;
    const struct call_node *nodes = plain->nodes.items;
    struct cursor_range *range = &inverted->waiting.items[group];
    range->first = (uint32_t)inverted->cursors.count;
    for (uint32_t node = group;
         (node = call_tree_next(plain, node, true)) && is_function(plain, node);)
        if (nodes[node].self)
            vector_push(&inverted->cursors, (struct stack_cursor){node, node});
    range->count = (uint32_t)inverted->cursors.count - range->first;
}

void inverted_tree_init(struct inverted_tree *inverted, const struct call_tree *plain)
{
    *inverted = (struct inverted_tree){.tree.recording = plain->recording, .plain = plain};
    struct call_tree *tree = &inverted->tree;
    vector_resize(&inverted->children, plain->recording->functions.count);
    vector_for_each(group, &plain->groups)
        vector_push(&tree->groups, *group);
    vector_resize(&inverted->waiting, tree->groups.count + 1);
    for (uint32_t node = 0; !is_function(tree, node); node++)
        vector_push(&tree->nodes, plain->nodes.items[node]);
    for (uint32_t node = tree->groups.count ? 1 : 0; !is_function(tree, node); node++) {
        tree->nodes.items[node].first_child = 0;
        list_cursors(inverted, node);
        inverted_tree_grow(inverted, node);
    }
}

void inverted_tree_deinit(struct inverted_tree *inverted)
{
    call_tree_deinit(&inverted->tree);
    vector_deinit(&inverted->cursors);
    vector_deinit(&inverted->waiting);
    vector_deinit(&inverted->children);
    *inverted = (struct inverted_tree){0};
}

/* Counts a cursor toward the child for its next function, and gives that child. */
static uint32_t enter_child(struct inverted_tree *inverted, uint32_t parent,
                            struct stack_cursor cursor)
{
    struct call_tree *tree = &inverted->tree;
    const struct call_node *from = &inverted->plain->nodes.items[cursor.next];
    uint32_t *child = &inverted->children.items[from->function];
    if (!*child) {
        *child = (uint32_t)tree->nodes.count;
        vector_push(&tree->nodes, (struct call_node){.parent = parent,
                                                     .function = from->function,
                                                     .depth = tree->nodes.items[parent].depth + 1,
                                                     .inlined = true});
        vector_push(&inverted->waiting, (struct cursor_range){0});
    }
    const struct call_node *leaf = &inverted->plain->nodes.items[cursor.leaf];
    struct call_node *node = &tree->nodes.items[*child];
    node->total += leaf->self;
    node->self += from == leaf ? leaf->self : 0;
    node->calls += leaf->calls;
    node->inlined &= from->inlined;
    inverted->waiting.items[*child].count += is_function(tree, from->parent);
    return *child;
}

void inverted_tree_grow(struct inverted_tree *inverted, uint32_t node)
{
    struct call_tree *tree = &inverted->tree;
    struct cursor_range range = inverted->waiting.items[node];
    if (!range.count)
        return;
    inverted->waiting.items[node].count = 0;
    uint32_t first_child = (uint32_t)tree->nodes.count;
    AUTO_FREE struct stack_cursor *cursors =
        memory_copy(inverted->cursors.items + range.first, range.count * sizeof(*cursors));
    AUTO_FREE uint32_t *entered = memory_allocate(range.count, sizeof(uint32_t));
    for (uint32_t i = 0; i < range.count; i++) {
        entered[i] = enter_child(inverted, node, cursors[i]);
        cursors[i].next = inverted->plain->nodes.items[cursors[i].next].parent;
    }

    /* The children share out their parent's range, and each fills its part from the end. */
    AUTO(vector_deinit) u32_vector siblings = {0};
    for (uint32_t child = first_child, end = range.first; child < tree->nodes.count; child++) {
        inverted->waiting.items[child].first = end += inverted->waiting.items[child].count;
        inverted->children.items[tree->nodes.items[child].function] = 0;
        vector_push(&siblings, child);
    }
    for (uint32_t i = range.count; i--;) {
        if (is_function(tree, cursors[i].next))
            inverted->cursors.items[--inverted->waiting.items[entered[i]].first] = cursors[i];
    }
    call_tree_link_children(tree, node, &siblings);
}

void inverted_tree_reach(struct inverted_tree *inverted, const bool *wanted)
{
    const struct call_node *plain = inverted->plain->nodes.items;
    AUTO_FREE bool *holds = memory_allocate(inverted->plain->nodes.count, sizeof(bool));
    uint32_t next = 0;
    for (uint32_t node = 1; node < inverted->plain->nodes.count; node++) {
        holds[node] = holds[plain[node].parent] || wanted[plain[node].function];
        if (holds[node] && plain[node].self > (next ? plain[next].self : 0))
            next = node;
    }
    for (uint32_t node = 0; holds[next]; next = plain[next].parent) {
        inverted_tree_grow(inverted, node);
        const struct call_node *nodes = inverted->tree.nodes.items;
        for (node = nodes[node].first_child; nodes[node].function != plain[next].function;)
            node = nodes[node].next_sibling;
    }
}

void call_tree_invert(struct call_tree *tree, double percent)
{
    struct call_tree plain = *tree;
    AUTO(inverted_tree_deinit) struct inverted_tree inverted;
    inverted_tree_init(&inverted, &plain);
    uint64_t whole = plain.nodes.items[0].total;
    for (uint32_t node = 0; (node = call_tree_next(&inverted.tree, node, true));) {
        uint64_t total = inverted.tree.nodes.items[node].total;
        whole = is_function(&plain, node) ? whole : total;
        if (percent_of(total, whole) >= percent)
            inverted_tree_grow(&inverted, node);
    }
    *tree = inverted.tree;
    inverted.tree = plain;
}

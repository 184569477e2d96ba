#include "analysis/call_tree.h"

#include "analysis/function_names.h"
#include "recording/model/lookup.h"
#include <string.h>

struct builder {
    struct call_tree *tree;
    const struct profile *profile;
    struct call_tree_options options;
    u32_vector thread_nodes; /* by thread_id: its group's node */
    struct map children;     /* parent and function -> node */
    struct map stack_nodes;  /* group's node and stack -> node */
    struct map labels;       /* function -> its label, as a string_id */
    u32_vector frames, pending;
};

/* "worker-12" is in the pool "worker". A name that is only a number is its own pool. */
static string_id pool_name(struct recording *recording, string_id name)
{
    const char *text = recording_string(recording, name);
    size_t length = strlen(text);
    while (length && strchr("0123456789", text[length - 1]))
        length--;
    while (length && text[length] && strchr("-_#:./ ", text[length - 1]))
        length--;
    return length ? recording_intern_bytes(recording, text, length) : name;
}

static void add_groups(struct builder *builder)
{
    struct call_tree *tree = builder->tree;
    enum call_tree_grouping grouping = builder->options.grouping;
    vector_resize(&builder->thread_nodes, tree->recording->threads.count);
    if (grouping == GROUP_NONE)
        return;
    vector_for_each(entry, &builder->profile->entries)
        builder->thread_nodes.items[entry->thread] = 1;

    AUTO(map_deinit) struct map nodes = {0};
    for (thread_id thread = 0; thread < builder->thread_nodes.count; thread++) {
        if (!builder->thread_nodes.items[thread])
            continue;
        string_id name = tree->recording->threads.items[thread].name;
        if (grouping == GROUP_THREAD_POOL)
            name = pool_name(tree->recording, name);
        struct map_entry *node = map_at(&nodes, grouping == GROUP_THREAD ? thread : name);
        if (!node->value) {
            node->value = tree->nodes.count;
            vector_push(&tree->nodes, (struct call_node){.depth = 1});
            vector_push(&tree->groups, (struct call_group){(uint32_t)node->value, thread, 0, name});
        }
        tree->groups.items[node->value - 1].thread_count++;
        builder->thread_nodes.items[thread] = (uint32_t)node->value;
    }
}

/* The same for functions of different modules that read alike. */
static uint32_t label_number(struct builder *builder, function_id function)
{
    struct recording *recording = builder->tree->recording;
    struct map_entry *known = map_at(&builder->labels, function);
    if (!known->value)
        known->value = recording_intern_string(recording, function_full_label(recording, function));
    return (uint32_t)known->value;
}

static uint32_t child_node(struct builder *builder, uint32_t parent, frame_id id)
{
    struct call_tree *tree = builder->tree;
    struct frame frame = tree->recording->frames.items[id];
    function_id function = lookup_canonical(tree->recording, frame.function);
    uint32_t identity = builder->options.by_name ? label_number(builder, function) : function;
    struct map_entry *child = map_at(&builder->children, map_key(parent, identity));
    if (!child->value) {
        child->value = tree->nodes.count;
        vector_push(&tree->nodes, (struct call_node){.parent = parent,
                                                     .function = function,
                                                     .depth = tree->nodes.items[parent].depth + 1,
                                                     .inlined = true});
    }
    tree->nodes.items[child->value].inlined &= frame.inlined_into != 0;
    return (uint32_t)child->value;
}

/* Goes from `node` through the frames of the last location of a stack. */
static uint32_t descend(struct builder *builder, uint32_t node, stack_id stack)
{
    struct recording *recording = builder->tree->recording;
    u32_vector *frames = &builder->frames;
    frames->count = 0;
    profile_append_frames(recording, recording->stacks.items[stack].location,
                          builder->profile->no_inline, frames);
    vector_for_each(frame, frames)
        node = child_node(builder, node, *frame);
    return node;
}

static uint32_t place(struct builder *builder, const struct profile_entry *entry)
{
    struct call_tree *tree = builder->tree;
    uint32_t group = builder->thread_nodes.items[entry->thread];
    uint32_t node = 0;
    /* The leaf is always walked, so that `frames` is the leaf's afterwards. */
    builder->pending.count = 0;
    for (stack_id stack = entry->stack; stack && !node;) {
        vector_push(&builder->pending, stack);
        stack = tree->recording->stacks.items[stack].caller;
        node = (uint32_t)map_value(&builder->stack_nodes, map_key(group, stack));
    }
    node = node ? node : group;
    while (builder->pending.count) {
        stack_id stack = builder->pending.items[--builder->pending.count];
        node = descend(builder, node, stack);
        if (builder->pending.count)
            map_at(&builder->stack_nodes, map_key(group, stack))->value = node;
    }
    uint32_t called = node;
    for (size_t i = 1; entry->stack && i < builder->frames.count; i++)
        called = tree->nodes.items[called].parent;
    tree->nodes.items[called].calls += entry->calls;
    return node;
}

static int compare_siblings(const void *first, const void *second, void *context)
{
    const struct call_tree *tree = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    if (tree->nodes.items[a].total != tree->nodes.items[b].total)
        return COMPARE(tree->nodes.items[b].total, tree->nodes.items[a].total);
    int by_name = strcmp(call_tree_name(tree, a), call_tree_name(tree, b));
    return by_name ? by_name : COMPARE(a, b);
}

void call_tree_link_children(struct call_tree *tree, uint32_t parent, u32_vector *children)
{
    if (children->count > 1)
        qsort_r(children->items, children->count, sizeof(uint32_t), compare_siblings, tree);
    uint32_t *link = &tree->nodes.items[parent].first_child;
    vector_for_each(id, children) {
        *link = *id;
        link = &tree->nodes.items[*id].next_sibling;
    }
    *link = 0;
}

static void total_and_link(struct call_tree *tree)
{
    struct call_node *nodes = tree->nodes.items;
    nodes[0].total = nodes[0].self;
    for (uint32_t id = (uint32_t)tree->nodes.count - 1; id; id--) {
        struct call_node *parent = &nodes[nodes[id].parent];
        nodes[id].total += nodes[id].self;
        parent->total += nodes[id].total;
        nodes[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    AUTO(vector_deinit) u32_vector siblings = {0};
    vector_for_each(parent, &tree->nodes) {
        siblings.count = 0;
        for (uint32_t id = parent->first_child; id; id = nodes[id].next_sibling)
            vector_push(&siblings, id);
        call_tree_link_children(tree, (uint32_t)(parent - nodes), &siblings);
    }
}

void call_tree_build(const struct profile *profile, struct call_tree_options options,
                     struct call_tree *tree)
{
    *tree = (struct call_tree){.recording = profile->recording};
    vector_resize(&tree->nodes, 1);
    struct builder builder = {.tree = tree, .profile = profile, .options = options};
    add_groups(&builder);
    vector_for_each(entry, &profile->entries) {
        uint32_t node = place(&builder, entry);
        tree->nodes.items[node].self += entry->count;
    }
    vector_deinit(&builder.thread_nodes);
    map_deinit(&builder.children);
    map_deinit(&builder.stack_nodes);
    map_deinit(&builder.labels);
    vector_deinit(&builder.frames);
    vector_deinit(&builder.pending);
    total_and_link(tree);
}

void call_tree_deinit(struct call_tree *tree)
{
    vector_deinit(&tree->nodes);
    vector_deinit(&tree->groups);
}

const char *call_tree_name(const struct call_tree *tree, uint32_t node)
{
    if (!node)
        return "all";
    if (node > tree->groups.count)
        return function_full_label(tree->recording, tree->nodes.items[node].function);
    string_id name = tree->groups.items[node - 1].name;
    return name ? recording_string(tree->recording, name) : "[unnamed]";
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, bool descend)
{
    const struct call_node *nodes = tree->nodes.items;
    if (descend && nodes[node].first_child)
        return nodes[node].first_child;
    while (node && !nodes[node].next_sibling)
        node = nodes[node].parent;
    return nodes[node].next_sibling;
}

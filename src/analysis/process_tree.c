#include "analysis/process_tree.h"

#include "analysis/breakdown.h"

/* Fills `node_of`, by process_id. A parent's node always comes before its child's. */
static void add_nodes(const struct recording *recording, struct process_tree *tree,
                      u32_vector *node_of)
{
    vector_resize(node_of, recording->processes.count);
    vector_resize(&tree->nodes, 1);
    for (process_id id = 1; id < recording->processes.count; id++) {
        const struct process *row = &recording->processes.items[id];
        uint32_t node = row->parent < id ? node_of->items[row->parent] : 0;
        if (!node || !(row->flags & PROCESS_REPLACED)) {
            uint32_t depth = node ? tree->nodes.items[node].depth + 1 : 0;
            vector_push(&tree->nodes,
                        (struct process_node){.first = id, .parent = node, .depth = depth});
            node = (uint32_t)tree->nodes.count - 1;
        }
        tree->nodes.items[node].last = id;
        node_of->items[id] = node;
    }
}

/* Some imported files have the ends of threads only. UINT64_MAX if one outlived the recording. */
static void find_last_thread_ends(const struct recording *recording, u64_vector *ends)
{
    vector_resize(ends, recording->processes.count);
    vector_for_each(thread, &recording->threads)
        ends->items[thread->process] =
            MAX(ends->items[thread->process], thread->end_time ?: UINT64_MAX);
}

static void add_times(const struct recording *recording, struct process_tree *tree)
{
    const struct recording_info *info = &recording->info;
    AUTO(vector_deinit) u64_vector thread_ends = {0};
    find_last_thread_ends(recording, &thread_ends);
    vector_for_each(node, &tree->nodes) {
        const struct process *last = &recording->processes.items[node->last];
        uint64_t start = MAX(recording->processes.items[node->first].start_time, info->start_time);
        uint64_t end = last->end_time ?: thread_ends.items[node->last] ?: UINT64_MAX;
        node->has_ended = end != UINT64_MAX || (last->flags & PROCESS_EXITED);
        node->start = start - info->start_time;
        node->duration = MAX(MIN(end, info->end_time), start) - start;
    }
}

static void put_in_order(struct process_tree *tree, bool is_filtered)
{
    struct process_node *nodes = tree->nodes.items;
    for (uint32_t id = (uint32_t)tree->nodes.count - 1; id; id--) {
        struct process_node *parent = &nodes[nodes[id].parent];
        nodes[id].tree_total += nodes[id].total;
        if (is_filtered && !nodes[id].tree_total)
            continue;
        parent->tree_total += nodes[id].tree_total;
        nodes[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    for (uint32_t id = nodes[0].first_child; id;) {
        vector_push(&tree->order, id);
        uint32_t next = nodes[id].first_child;
        for (; id && !next; id = nodes[id].parent)
            next = nodes[id].next_sibling;
        id = next;
    }
}

struct error *process_tree_compute(const struct subject *subject, struct process_tree *tree)
{
    *tree = (struct process_tree){0};
    AUTO(breakdown_deinit) struct breakdown breakdown = {0};
    TRY(breakdown_compute(subject->recording, subject->filter, BY_PROCESS, subject->progress,
                          &breakdown));
    AUTO(vector_deinit) u32_vector node_of = {0};
    add_nodes(subject->recording, tree, &node_of);
    add_times(subject->recording, tree);
    tree->count = breakdown.count;
    vector_for_each(row, &breakdown.rows)
        tree->nodes.items[node_of.items[row->id]].total += row->self;
    put_in_order(tree, filter_is_active(subject->filter));
    return NULL;
}

void process_tree_deinit(struct process_tree *tree)
{
    vector_deinit(&tree->nodes);
    vector_deinit(&tree->order);
}

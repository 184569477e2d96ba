#include "formats/chrome/samples.h"

void frame_tree_deinit(struct frame_tree *tree)
{
    vector_deinit(&tree->nodes);
    map_deinit(&tree->indexes);
}

struct frame_node *frame_tree_at(struct frame_tree *tree, uint64_t key)
{
    struct map_entry *entry = map_at(&tree->indexes, key);
    if (!entry->value) {
        vector_push(&tree->nodes, (struct frame_node){0});
        entry->value = tree->nodes.count;
    }
    return &tree->nodes.items[entry->value - 1];
}

bool frame_tree_stack(struct frame_tree *tree, struct recording *recording, uint64_t key,
                      struct import_stack *stack)
{
    AUTO(vector_deinit) u64_vector path = {0};
    *stack = (struct import_stack){0};
    for (bool has_more = true; has_more;) {
        uint64_t index = map_value(&tree->indexes, key);
        struct frame_node *node = index ? &tree->nodes.items[index - 1] : NULL;
        if (node && node->is_known) {
            *stack = node->stack;
            break;
        }
        if (!node || node->is_visited)
            return false;
        node->is_visited = true;
        vector_push(&path, index - 1);
        has_more = node->has_parent;
        key = node->parent;
    }
    while (path.count) {
        struct frame_node *node = &tree->nodes.items[path.items[--path.count]];
        if (node->location)
            *stack = import_stack_push(recording, *stack, node->location);
        node->stack = *stack;
        node->is_known = true;
    }
    return true;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(((const struct timed_sample *)left)->time,
                   ((const struct timed_sample *)right)->time);
}

/* V8's come slightly out of order. The last one weighs the average, as in DevTools. */
struct error *timed_samples_import(timed_sample_vector *samples, struct frame_tree *tree,
                                   struct recording *recording, thread_id thread)
{
    vector_sort(samples, compare_times);
    bool has_times = !(recording->info.flags & RECORDING_NO_TIMES), is_damaged = false;
    vector_for_each(timed, samples) {
        struct sample sample = {.time = has_times ? timed->time : 0, .thread = thread};
        sample.weight = timed < vector_last(samples) ? timed[1].time - timed->time
                        : samples->count > 1
                            ? (timed->time - samples->items[0].time) / (samples->count - 1)
                            : 1;
        sample.count = recording->info.flags & RECORDING_COUNTS_IN_UNIT ? sample.weight : 1;
        struct import_stack stack;
        is_damaged |= !frame_tree_stack(tree, recording, timed->node, &stack);
        TRY(import_sample(recording, stack, sample));
    }
    if (is_damaged)
        recording_add_note(recording, "samples whose frames the file lacks are shown as [unknown]");
    return NULL;
}

#include "view/text/gdbpmp.h"

#include "analysis/inverted_tree.h"
#include "analysis/waits.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <inttypes.h>
#include <string.h>

struct row {
    uint32_t node, depth;
    uint64_t total;
    const char *name;
    bool last; /* of its siblings */
};

typedef VECTOR(struct row) row_vector;

struct numbered_thread {
    uint64_t number;
    thread_id id;
};

/* As GDB would show a stack: user frames that are only names, so that like names are one node. */
static stack_id stack_of_names(struct recording *recording, stack_id stack, bool no_inline)
{
    AUTO(vector_deinit) u32_vector locations = {0}, frames = {0};
    profile_stack_locations(recording, waits_user_stack(recording, stack), &locations);
    vector_for_each(location, &locations)
        profile_append_frames(recording, *location, no_inline, &frames);
    stack_id named = 0;
    vector_for_each(frame, &frames) {
        const struct function *function = lookup_function(recording, *frame);
        const char *name = function->flags & FUNCTION_NO_SYMBOL
                               ? "???"
                               : recording_string(recording, function->name);
        named =
            recording_intern_stack(recording, named, recording_intern_named(recording, 0, name, 0));
    }
    return named;
}

static void reduce_to_names(struct profile *profile)
{
    AUTO(map_deinit) struct map reduced = {0};
    vector_for_each(entry, &profile->entries) {
        struct map_entry *known = map_at(&reduced, entry->stack);
        if (!known->value)
            known->value = stack_of_names(profile->recording, entry->stack, profile->no_inline);
        entry->stack = (stack_id)known->value;
    }
}

static int compare_rows(const void *first, const void *second)
{
    const struct row *a = first, *b = second;
    return a->total != b->total ? COMPARE(a->total, b->total) : strcmp(a->name, b->name);
}

/* The child to print first, the greatest by share and then by name, ends up on top. */
static void push_children(const struct call_tree *tree, uint32_t parent, uint32_t depth,
                          row_vector *pending)
{
    const struct call_node *nodes = tree->nodes.items;
    size_t first = pending->count;
    for (uint32_t node = nodes[parent].first_child; node; node = nodes[node].next_sibling)
        vector_push(pending,
                    (struct row){node, depth, nodes[node].total, call_tree_name(tree, node)});
    if (pending->count == first)
        return;
    qsort(pending->items + first, pending->count - first, sizeof(struct row), compare_rows);
    pending->items[first].last = true;
}

static void print_tree(FILE *file, const struct call_tree *tree, uint32_t root,
                       const struct gdbpmp_layout *layout)
{
    AUTO(vector_deinit) row_vector pending = {0};
    AUTO(buffer_deinit) struct buffer line = {0}; /* it begins with two bytes for each ancestor */
    push_children(tree, root, 0, &pending);
    while (pending.count) {
        struct row row = pending.items[--pending.count];
        double share = percent_of(row.total, tree->nodes.items[root].total);
        line.size = 2 * (size_t)row.depth;
        buffer_printf(&line, "+ %0.2f%% %s", share, row.name);
        if (layout->width)
            text_print_shortened(file, buffer_string(&line), (int)layout->width);
        else
            text_print_visible(file, buffer_string(&line));
        putc('\n', file);
        line.bytes[2 * (size_t)row.depth] = row.last ? ' ' : '|';
        if (share >= layout->threshold)
            push_children(tree, row.node, row.depth + 1, &pending);
    }
}

static int compare_threads(const void *first, const void *second)
{
    return COMPARE(((const struct numbered_thread *)first)->number,
                   ((const struct numbered_thread *)second)->number);
}

struct error *gdbpmp_print(FILE *file, const struct subject *subject,
                           const struct gdbpmp_layout *layout)
{
    struct recording *recording = subject->recording;
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(recording, subject->filter, DETAIL_FUNCTIONS, subject->progress, &profile));
    reduce_to_names(&profile);
    AUTO(call_tree_deinit) struct call_tree tree;
    call_tree_build(&profile, (struct call_tree_options){GROUP_THREAD}, &tree);
    if (layout->invert)
        call_tree_invert(&tree, layout->threshold);
    AUTO(map_deinit) struct map roots = {0};
    vector_for_each(group, &tree.groups)
        map_at(&roots, group->first_thread)->value = group->node;

    /* Threads that no debugger has numbered come after those that one has, in order of birth. */
    AUTO(vector_deinit) VECTOR(struct numbered_thread) threads = {0};
    uint64_t highest = 0;
    vector_for_each(thread, &recording->threads)
        highest = MAX(highest, thread->number);
    for (thread_id id = 1; id < recording->threads.count; id++) {
        uint32_t number = recording->threads.items[id].number;
        vector_push(&threads, (struct numbered_thread){number ? number : ++highest, id});
    }
    vector_sort(&threads, compare_threads);

    progress_end(subject->progress);
    putc('\n', file);
    vector_for_each(thread, &threads) {
        uint32_t root = (uint32_t)map_value(&roots, thread->id);
        fprintf(file, "\nThread: %" PRIu64 " (", thread->number);
        text_print_visible(file,
                           recording_string(recording, recording->threads.items[thread->id].name));
        fprintf(file, ") - %" PRIu64 " samples \n\n", root ? tree.nodes.items[root].total : 0);
        if (root)
            print_tree(file, &tree, root, layout);
    }
    return NULL;
}

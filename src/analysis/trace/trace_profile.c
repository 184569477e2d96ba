/* The sums of a trace as a tree of stacks. */
#include "analysis/trace/trace_profile.h"

#include "analysis/trace/accumulator.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <stdatomic.h>

enum {
    NODE_LIMIT = 4 << 20, /* of all accumulators: this keeps a view under 1 GB */
    NODE_ALLOWANCE = 1 << 12,
};

struct node {
    uint32_t parent; /* none for a root */
    location_id location;
    uint64_t count, calls;
};

struct root {
    uint32_t node;
    thread_id thread;
    uint32_t slice;
    bool cut;
};

struct tree_accumulator {
    struct accumulator accumulator; /* first, so that the methods can find the rest */
    VECTOR(struct node) nodes;
    struct map children; /* parent and location -> node */
    VECTOR(struct root) roots;
    struct map root_nodes;
    u32_vector path; /* a root, then a node for each frame */

    atomic_size_t *granted; /* nodes, to all accumulators */
    size_t allowance;
    uint32_t overflow; /* the root that stacks go under, cut, when no more can be told apart */
    bool overflowed;
};

static uint32_t root_node(struct tree_accumulator *tree, bool cut)
{
    const struct accumulator *accumulator = &tree->accumulator;
    struct map_entry *entry =
        map_at(&tree->root_nodes, map_key(accumulator->thread << 1 | cut, accumulator->slice));
    if (!entry->value) {
        entry->value = tree->nodes.count;
        vector_push(&tree->nodes, (struct node){0});
        vector_push(&tree->roots, (struct root){(uint32_t)entry->value, accumulator->thread,
                                                accumulator->slice, cut});
    }
    return (uint32_t)entry->value;
}

static bool may_grow(struct tree_accumulator *tree)
{
    if (!tree->allowance && !tree->overflowed) {
        tree->overflowed = atomic_fetch_add(tree->granted, NODE_ALLOWANCE) >= NODE_LIMIT;
        tree->allowance = tree->overflowed ? 0 : NODE_ALLOWANCE;
    }
    return tree->allowance && tree->allowance--;
}

static uint32_t child_of(struct tree_accumulator *tree, uint32_t parent, location_id location)
{
    uint32_t child = (uint32_t)map_value(&tree->children, map_key(parent, location));
    if (LIKELY(child))
        return child;
    struct map_entry *entry =
        map_at(&tree->children, map_key(may_grow(tree) ? parent : tree->overflow, location));
    if (!entry->value) {
        entry->value = tree->nodes.count;
        vector_push(&tree->nodes, (struct node){(uint32_t)(entry->key >> 32), location});
    }
    return (uint32_t)entry->value;
}

static void values_of(struct accumulator *accumulator, location_id location, u32_vector *values)
{
    vector_push(values, location);
}

static uint32_t caller_of(struct accumulator *accumulator, location_id location)
{
    return location;
}

static inline uint32_t node_of(struct tree_accumulator *tree, struct item *item)
{
    uint32_t parent = *vector_last(&tree->path);
    if (item->cached_parent != parent) {
        item->cached_parent = parent;
        item->cached_node = child_of(tree, parent, item->value);
    }
    return item->cached_node;
}

static void add(struct accumulator *accumulator, struct item *item, uint64_t times,
                uint64_t more_calls)
{
    struct tree_accumulator *tree = (struct tree_accumulator *)accumulator;
    uint32_t node = node_of(tree, item);
    tree->nodes.items[node].count += item->self * times;
    tree->nodes.items[node].calls += item->calls * times + more_calls;
}

static void push(struct accumulator *accumulator, uint32_t caller)
{
    struct tree_accumulator *tree = (struct tree_accumulator *)accumulator;
    vector_push(&tree->path, child_of(tree, *vector_last(&tree->path), caller));
}

static void pop(struct accumulator *accumulator)
{
    ((struct tree_accumulator *)accumulator)->path.count--;
}

static void begin(struct accumulator *accumulator)
{
    struct tree_accumulator *tree = (struct tree_accumulator *)accumulator;
    tree->path.count = 0;
    vector_push(&tree->path, root_node(tree, accumulator->stacks.cut));
    tree->overflow = root_node(tree, true);
}

static void run(struct accumulator *accumulator, const route_id *routes, size_t count)
{
    struct tree_accumulator *tree = (struct tree_accumulator *)accumulator;
    u32_vector *frames = &accumulator->stacks.frames;
    uint32_t arrival = accumulator->arrival;
    for (size_t i = 0; i < count; i++) {
        const struct route_cost *cost = accumulator_route_cost(accumulator, routes[i]);
        uint64_t calls = arrival_enters(arrival, cost->begins);
        arrival = cost->departure;
        for (struct item *item = &accumulator->items.items[cost->first_item];; item++, calls = 0) {
            uint32_t node = node_of(tree, item);
            tree->nodes.items[node].count += item->self;
            tree->nodes.items[node].calls += item->calls + calls;
            if (item->transfer > ITEM_RETURNS) {
                vector_push(frames, item->transfer);
                if (item->caller == item->value)
                    vector_push(&tree->path, node);
                else
                    push(accumulator, item->caller);
            } else if (item->transfer && frames->count) {
                frames->count--;
                tree->path.count--;
            }
            if (item->is_last)
                break;
        }
    }
    accumulator->arrival = arrival;
}

static const struct accumulator_methods methods = {false, values_of, caller_of, run,
                                                   add,   push,      pop,       begin};

/* Gathers the trees of all accumulators into one profile. */
struct profile_merger {
    struct profile *profile;
    u32_vector *slices; /* or NULL */
    struct selection selection;
    struct map groups;  /* thread and slice -> a number */
    struct map entries; /* that number and a stack -> entry + 1 */
};

static void merge_node(struct profile_merger *merger, const struct root *root, stack_id stack,
                       const struct node *node)
{
    struct profile *profile = merger->profile;
    if ((!node->count && !node->calls) || !selection_accepts_stack(&merger->selection, stack))
        return;
    struct map_entry *group = map_at(&merger->groups, map_key(root->thread, root->slice));
    group->value = group->value ? group->value : merger->groups.count;
    struct map_entry *row = map_at(&merger->entries, map_key((uint32_t)group->value, stack));
    if (!row->value) {
        vector_push(&profile->entries, (struct profile_entry){root->thread, stack, STATE_RUNNING});
        row->value = profile->entries.count;
        if (merger->slices)
            vector_push(merger->slices, root->slice);
    }
    struct profile_entry *entry = &profile->entries.items[row->value - 1];
    entry->weight = entry->count += node->count;
    entry->calls += node->calls;
}

/* A node that is merged keeps its root in `parent` and its stack in `location`. */
static void merge_tree(struct profile_merger *merger, struct tree_accumulator *tree)
{
    struct recording *recording = merger->profile->recording;
    struct node *nodes = tree->nodes.items;
    uint32_t roots_seen = 0;
    for (size_t i = 1; i < tree->nodes.count; i++) {
        if (nodes[i].parent) {
            const struct node *parent = &nodes[nodes[i].parent];
            nodes[i].location =
                recording_intern_stack(recording, parent->location, nodes[i].location);
            nodes[i].parent = parent->parent;
            merge_node(merger, &tree->roots.items[nodes[i].parent], nodes[i].location, &nodes[i]);
        } else if (tree->roots.items[nodes[i].parent = roots_seen++].cut) {
            nodes[i].location = recording_intern_stack(
                recording, 0,
                recording_intern_named(recording, 0, MARKER_TRUNCATED, FUNCTION_MARKER));
        }
    }
}

static struct error *collect(struct profile_merger *merger, struct accumulation *accumulation,
                             struct progress *progress)
{
    struct tree_accumulator trees[REPLAY_WORKER_LIMIT] = {0};
    atomic_size_t granted = 0;
    for (size_t i = 0; i < REPLAY_WORKER_LIMIT; i++) {
        accumulator_init(accumulation->accumulators[i] = &trees[i].accumulator, accumulation);
        trees[i].granted = &granted;
        vector_resize(&trees[i].nodes, 1);
    }
    struct error *error = accumulation_run(accumulation, progress);
    bool overflowed = false;
    for (size_t i = 0; i < REPLAY_WORKER_LIMIT; i++) {
        accumulator_deinit(&trees[i].accumulator);
        map_deinit(&trees[i].children);
        map_deinit(&trees[i].root_nodes);
        vector_deinit(&trees[i].path);
        overflowed |= trees[i].overflowed;
    }
    for (size_t i = 0; i < REPLAY_WORKER_LIMIT; i++) {
        if (!error)
            merge_tree(merger, &trees[i]);
        vector_deinit(&trees[i].nodes);
        vector_deinit(&trees[i].roots);
    }
    if (overflowed)
        progress_notice(progress,
                        "the trace has over %s different stacks: the rest are cut to their last "
                        "frame and marked " MARKER_TRUNCATED "; --no-inline, --time or --threads "
                        "leave fewer",
                        text_count(NODE_LIMIT).text);
    return error;
}

static struct error *collect_profile(const struct filter *filter, enum breakdown_key key,
                                     uint64_t slice_size, struct progress *progress,
                                     struct profile_merger merger)
{
    struct recording *recording = merger.profile->recording;
    struct accumulation accumulation = {.choice = trace_choice_of(recording, filter, 0),
                                        .slice_size = slice_size,
                                        .methods = &methods};
    classifier_init(&accumulation.classifier, recording, key, filter->no_inline);
    selection_init(&merger.selection, recording, filter);
    merger.profile->has_calls = true;
    merger.profile->has_stacks = !(recording->info.flags & RECORDING_COUNTS_ONLY);
    struct error *error = collect(&merger, &accumulation, progress);
    classifier_deinit(&accumulation.classifier);
    selection_deinit(&merger.selection);
    map_deinit(&merger.groups);
    map_deinit(&merger.entries);
    merger.profile->count = 0;
    vector_for_each(entry, &merger.profile->entries)
        merger.profile->count += entry->count;
    merger.profile->weight = merger.profile->count;
    return error;
}

struct error *trace_collect_profile(const struct filter *filter, enum profile_detail detail,
                                    struct progress *progress, struct profile *profile)
{
    return collect_profile(filter, detail == DETAIL_ADDRESSES ? BY_ADDRESS : BY_FUNCTION, 0,
                           progress, (struct profile_merger){profile});
}

struct error *trace_collect_sliced_profile(const struct filter *filter, uint64_t slice_size,
                                           struct progress *progress, struct profile *profile,
                                           u32_vector *slices)
{
    return collect_profile(filter, BY_FUNCTION, slice_size, progress,
                           (struct profile_merger){profile, slices});
}

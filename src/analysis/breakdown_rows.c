#include "analysis/breakdown_rows.h"

#include "recording/model/lookup.h"
#include <string.h>

/* The profile's stacks as a tree, so that totals take one walk however deep the stacks are. */
struct breakdown_node {
    uint64_t count, weight; /* of this stack and all that it calls */
    stack_id first_callee, next_sibling;
};

/* The rows that a location belongs to, outermost first: a range of `location_rows`. */
struct row_range {
    uint32_t first, count;
};

struct row_builder {
    const struct profile *profile;
    struct breakdown *breakdown;
    struct map row_of_id;            /* -> row + 1 */
    VECTOR(struct row_range) ranges; /* by location_id */
    u32_vector location_rows, frames;
    u32_vector nesting; /* by row: how often it is on the stack that is being walked */
};

static uint32_t row_of(struct row_builder *builder, uint32_t id)
{
    struct map_entry *entry = map_at(&builder->row_of_id, id);
    if (!entry->value) {
        vector_push(&builder->breakdown->rows, (struct breakdown_row){.id = id});
        vector_push(&builder->nesting, 0);
        entry->value = builder->breakdown->rows.count;
    }
    return (uint32_t)entry->value - 1;
}

uint32_t breakdown_id(struct recording *recording, enum breakdown_key key, location_id location,
                      frame_id id)
{
    struct frame frame = recording->frames.items[id];
    frame.function = lookup_canonical(recording, frame.function);
    frame.inlined_into = 0;
    switch (key) {
    case BY_FUNCTION:
        return frame.function;
    case BY_LINE:
        return recording_intern_frame(recording, &frame);
    case BY_MODULE:
        return recording->locations.items[location].module;
    default:
        return location;
    }
}

static struct row_range rows_of_stack(struct row_builder *builder, stack_id stack)
{
    struct recording *recording = builder->profile->recording;
    location_id location = recording->stacks.items[stack].location;
    struct row_range *range = &builder->ranges.items[location];
    if (!range->count) {
        builder->frames.count = 0;
        profile_append_frames(recording, location, builder->profile->no_inline, &builder->frames);
        *range = (struct row_range){(uint32_t)builder->location_rows.count,
                                    (uint32_t)builder->frames.count};
        vector_for_each(frame, &builder->frames)
            vector_push(&builder->location_rows,
                        row_of(builder,
                               breakdown_id(recording, builder->breakdown->key, location, *frame)));
    }
    return *range;
}

static void add_self(struct breakdown_row *row, const struct profile_entry *entry)
{
    row->self += entry->count;
    row->self_weight += entry->weight;
    row->by_state[entry->state] += entry->count;
}

static void enter_stack(struct row_builder *builder, stack_id stack,
                        const struct breakdown_node *node)
{
    struct row_range range = rows_of_stack(builder, stack);
    for (uint32_t i = range.first; i < range.first + range.count; i++) {
        uint32_t row = builder->location_rows.items[i];
        if (builder->nesting.items[row]++ == 0) {
            builder->breakdown->rows.items[row].total += node->count;
            builder->breakdown->rows.items[row].total_weight += node->weight;
        }
    }
}

static void leave_stack(struct row_builder *builder, stack_id stack)
{
    struct row_range range = rows_of_stack(builder, stack);
    for (uint32_t i = range.first; i < range.first + range.count; i++)
        builder->nesting.items[builder->location_rows.items[i]]--;
}

static void add_totals(struct row_builder *builder)
{
    const struct recording *recording = builder->profile->recording;
    const struct stack *stacks = recording->stacks.items;
    AUTO(vector_deinit) VECTOR(struct breakdown_node) tree = {0};
    vector_resize(&tree, recording->stacks.count);
    struct breakdown_node *nodes = tree.items;
    vector_for_each(entry, &builder->profile->entries) {
        nodes[entry->stack].count += entry->count;
        nodes[entry->stack].weight += entry->weight;
    }
    for (stack_id id = (stack_id)tree.count - 1; id; id--) {
        struct breakdown_node *caller = &nodes[stacks[id].caller];
        if (!nodes[id].count)
            continue;
        caller->count += nodes[id].count;
        caller->weight += nodes[id].weight;
        nodes[id].next_sibling = caller->first_callee;
        caller->first_callee = id;
    }
    for (stack_id id = nodes[0].first_callee; id;) {
        enter_stack(builder, id, &nodes[id]);
        stack_id next = nodes[id].first_callee;
        for (; id && !next; id = stacks[id].caller) {
            leave_stack(builder, id);
            next = nodes[id].next_sibling;
        }
        id = next;
    }
}

static void sum_by_code(struct row_builder *builder)
{
    vector_resize(&builder->ranges, builder->profile->recording->locations.count);
    vector_for_each(entry, &builder->profile->entries) {
        if (!entry->stack)
            continue;
        struct row_range range = rows_of_stack(builder, entry->stack);
        const uint32_t *rows = &builder->location_rows.items[range.first];
        add_self(&builder->breakdown->rows.items[rows[range.count - 1]], entry);
        builder->breakdown->rows.items[rows[0]].calls += entry->calls;
    }
    add_totals(builder);
}

static void sum_by_task(struct row_builder *builder)
{
    const struct recording *recording = builder->profile->recording;
    vector_for_each(entry, &builder->profile->entries) {
        process_id process = recording->threads.items[entry->thread].process;
        uint32_t index =
            row_of(builder, builder->breakdown->key == BY_THREAD ? entry->thread : process);
        struct breakdown_row *row = &builder->breakdown->rows.items[index];
        add_self(row, entry);
        row->total = row->self;
        row->total_weight = row->self_weight;
        row->calls += entry->calls;
    }
}

/* A process whose executable is not known goes by its name. */
void breakdown_merge_runs(const struct recording *recording, struct breakdown *breakdown)
{
    const struct process *processes = recording->processes.items;
    AUTO(map_deinit) struct map first_runs = {0};
    for (process_id id = (process_id)recording->processes.count; id--;)
        map_at(&first_runs, processes[id].program ?: processes[id].name)->value = id;
    AUTO(breakdown_deinit) struct breakdown runs = *breakdown;
    memset(&breakdown->rows, 0, sizeof(breakdown->rows));
    breakdown->key = BY_PROGRAM;
    struct row_builder builder = {.breakdown = breakdown};
    vector_for_each(run, &runs.rows) {
        string_id program = processes[run->id].program ?: processes[run->id].name;
        uint32_t index = row_of(&builder, (process_id)map_value(&first_runs, program));
        struct breakdown_row *row = &breakdown->rows.items[index];
        row->total = row->self += run->self;
        row->total_weight = row->self_weight += run->self_weight;
        for (int state = 0; state < STATE_COUNT; state++)
            row->by_state[state] += run->by_state[state];
    }
    map_deinit(&builder.row_of_id);
    vector_deinit(&builder.nesting);
    breakdown_sort(breakdown);
}

void breakdown_of_profile(const struct profile *profile, enum breakdown_key key,
                          struct breakdown *breakdown)
{
    bool by_task = breakdown_is_by_task(key);
    *breakdown = (struct breakdown){.key = key,
                                    .count = profile->count,
                                    .weight = profile->weight,
                                    .has_totals = profile->has_stacks && !by_task,
                                    .has_calls = profile->has_calls && key == BY_FUNCTION};
    struct row_builder builder = {.profile = profile, .breakdown = breakdown};
    if (by_task)
        sum_by_task(&builder);
    else
        sum_by_code(&builder);
    map_deinit(&builder.row_of_id);
    vector_deinit(&builder.ranges);
    vector_deinit(&builder.location_rows);
    vector_deinit(&builder.frames);
    vector_deinit(&builder.nesting);
    breakdown_sort(breakdown);
}

void breakdown_deinit(struct breakdown *breakdown)
{
    vector_deinit(&breakdown->rows);
}

static int compare_by_self(const void *first, const void *second)
{
    const struct breakdown_row *a = first, *b = second;
    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->id, b->id);
}

static int compare_by_total(const void *first, const void *second)
{
    const struct breakdown_row *a = first, *b = second;
    return a->total != b->total ? COMPARE(b->total, a->total) : compare_by_self(a, b);
}

void breakdown_sort(struct breakdown *breakdown)
{
    vector_sort(&breakdown->rows, compare_by_self);
}

void breakdown_sort_by_total(struct breakdown *breakdown)
{
    vector_sort(&breakdown->rows, compare_by_total);
}

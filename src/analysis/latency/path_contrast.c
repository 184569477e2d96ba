#include "analysis/latency/path_contrast.h"

#include "analysis/profile.h"
#include "recording/model/lookup.h"

void path_contrast_deinit(struct path_contrast *contrast)
{
    vector_deinit(&contrast->nodes);
    map_deinit(&contrast->children);
    map_deinit(&contrast->callers);
}

struct stack_functions {
    u32_vector functions, locations; /* outermost first */
    size_t last_called;              /* the last function that is not inlined */
};

static void stack_functions_deinit(struct stack_functions *stack)
{
    vector_deinit(&stack->functions);
    vector_deinit(&stack->locations);
}

static void list_functions(const struct profile *profile, stack_id id,
                           struct stack_functions *stack)
{
    struct recording *recording = profile->recording;
    profile_stack_locations(recording, id, &stack->locations);
    stack->functions.count = 0;
    vector_for_each(location, &stack->locations) {
        stack->last_called = stack->functions.count;
        profile_append_frames(recording, *location, profile->no_inline, &stack->functions);
    }
    vector_for_each(frame, &stack->functions)
        *frame = lookup_canonical(recording, recording->frames.items[*frame].function);
}

/* How many of a stack's functions are the timed one and its callers. After a tail call it is no
 * longer on the stack, and then the callers are known from the stacks that do hold it. */
static size_t count_outer(struct path_contrast *contrast, const u32_vector *functions)
{
    size_t known = 0;
    uint64_t hash = 0;
    for (size_t i = 0; i < functions->count; hash = hash_pair(hash, functions->items[i++])) {
        if (functions->items[i] == contrast->function) {
            map_at(&contrast->callers, hash);
            return i + 1;
        }
        known = map_find(&contrast->callers, hash) ? i : known;
    }
    return known;
}

static uint32_t child_of(struct path_contrast *contrast, uint32_t parent, function_id function)
{
    struct map_entry *child = map_at(&contrast->children, map_key(parent, function));
    if (!child->value) {
        child->value = contrast->nodes.count;
        vector_push(&contrast->nodes, (struct contrast_node){parent, function});
    }
    return (uint32_t)child->value;
}

/* Gives the leaf. */
static uint32_t add_stack(struct path_contrast *contrast, const struct stack_functions *stack,
                          enum call_group_side side, double instructions, double calls)
{
    uint32_t node = 0;
    contrast->nodes.items[0].total[side] += instructions;
    for (size_t i = count_outer(contrast, &stack->functions); i < stack->functions.count; i++) {
        node = child_of(contrast, node, stack->functions.items[i]);
        contrast->nodes.items[node].total[side] += instructions;
        contrast->nodes.items[node].calls[side] += i == stack->last_called ? calls : 0;
    }
    contrast->nodes.items[node].self[side] += instructions;
    return node;
}

static struct error *collect(const struct subject *subject, const struct call_selection *calls,
                             struct profile *profile)
{
    struct filter filter = {.calls = calls, .no_inline = subject->filter->no_inline};
    return profile_collect(subject->recording, &filter, DETAIL_FUNCTIONS, subject->progress,
                           profile);
}

struct error *path_contrast_add(struct path_contrast *contrast, const struct subject *subject,
                                const struct call_selection *calls, enum call_group_side side)
{
    if (!contrast->nodes.count)
        vector_push(&contrast->nodes, (struct contrast_node){0, contrast->function});
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(collect(subject, calls, &profile));
    AUTO(stack_functions_deinit) struct stack_functions stack = {0};
    vector_for_each(entry, &profile.entries) {
        list_functions(&profile, entry->stack, &stack);
        count_outer(contrast, &stack.functions);
    }
    vector_for_each(entry, &profile.entries) {
        list_functions(&profile, entry->stack, &stack);
        add_stack(contrast, &stack, side, (double)entry->count / (double)calls->count,
                  (double)entry->calls / (double)calls->count);
    }
    return NULL;
}

struct error *path_contrast_locate(struct path_contrast *contrast, const struct subject *subject,
                                   struct path_range instruction, uint32_t *node)
{
    struct call_selection selection = {.ranges = {&instruction, 1}};
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(collect(subject, &selection, &profile));
    AUTO(stack_functions_deinit) struct stack_functions stack = {0};
    *node = 0;
    vector_for_each(entry, &profile.entries) {
        list_functions(&profile, entry->stack, &stack);
        *node = add_stack(contrast, &stack, SIDE_SLOW, 0, 0);
    }
    return NULL;
}

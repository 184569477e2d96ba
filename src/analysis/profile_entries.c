#include "analysis/profile_entries.h"

#include "recording/model/lookup.h"

void stack_marker_deinit(struct stack_marker *marker)
{
    map_deinit(&marker->marked);
}

static stack_id push_marker(struct recording *recording, stack_id caller, const char *name)
{
    return recording_intern_stack(recording, caller,
                                  recording_intern_named(recording, 0, name, FUNCTION_MARKER));
}

stack_id stack_marker_apply(struct stack_marker *marker, struct recording *recording,
                            const struct sample *sample)
{
    bool cut = stack_end_is_cut(sample->end);
    bool unseen = sample->end == STACK_NOT_OBSERVED || (!sample->stack && !cut);
    bool estimated = sample->flags & SAMPLE_ESTIMATED;
    if (LIKELY(!cut && !unseen && !estimated))
        return sample->stack;
    uint64_t key = map_key((uint32_t)(cut | unseen << 1 | estimated << 2), sample->stack);
    struct map_entry *entry = map_at(&marker->marked, key);
    if (entry->value)
        return (stack_id)entry->value;

    stack_id stack = 0;
    if (cut || unseen)
        stack = push_marker(recording, stack, cut ? MARKER_TRUNCATED : MARKER_NOT_OBSERVED);
    if (estimated)
        stack = push_marker(recording, stack, MARKER_ESTIMATED);
    AUTO(vector_deinit) u32_vector locations = {0};
    profile_stack_locations(recording, sample->stack, &locations);
    vector_for_each(location, &locations)
        stack = recording_intern_stack(recording, stack, *location);
    entry->value = stack;
    return stack;
}

struct sample selection_choose(struct selection *selection, struct stack_marker *marker,
                               const struct sample *sample)
{
    struct sample chosen = *sample;
    chosen.stack = stack_marker_apply(marker, selection->recording, sample);
    chosen.count = selection_count(selection, &chosen);
    chosen.weight = sample_weight_of(sample, chosen.count);
    return chosen;
}

void profile_deinit(struct profile *profile)
{
    vector_deinit(&profile->entries);
}

static void reverse_from(u32_vector *vector, size_t first)
{
    for (size_t end = vector->count; first + 1 < end; first++, end--) {
        uint32_t item = vector->items[first];
        vector->items[first] = vector->items[end - 1];
        vector->items[end - 1] = item;
    }
}

void profile_append_frames(struct recording *recording, location_id location, bool no_inline,
                           u32_vector *frames)
{
    size_t first = frames->count;
    frame_id frame = lookup_location(recording, location);
    if (no_inline)
        frame = lookup_outermost(recording, frame);
    do {
        vector_push(frames, frame);
        frame = recording->frames.items[frame].inlined_into;
    } while (frame);
    reverse_from(frames, first);
}

void profile_stack_locations(const struct recording *recording, stack_id stack,
                             u32_vector *locations)
{
    locations->count = 0;
    for (; stack; stack = recording->stacks.items[stack].caller)
        vector_push(locations, recording->stacks.items[stack].location);
    reverse_from(locations, 0);
}

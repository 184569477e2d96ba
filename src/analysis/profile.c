#include "analysis/profile.h"

#include "analysis/trace/trace_profile.h"

static void collect_samples(const struct filter *filter, struct profile *profile)
{
    struct recording *recording = profile->recording;
    AUTO(selection_deinit) struct selection selection;
    selection_init(&selection, recording, filter);
    AUTO(stack_marker_deinit) struct stack_marker marker = {0};
    AUTO(map_deinit) struct map rows = {0}; /* thread, state and stack -> entry + 1 */
    vector_for_each(sample, &recording->samples) {
        struct sample marked = selection_choose(&selection, &marker, sample);
        if (!marked.count)
            continue;
        struct map_entry *row =
            map_at(&rows, map_key(marked.thread * STATE_COUNT + marked.state, marked.stack));
        if (!row->value) {
            vector_push(&profile->entries,
                        (struct profile_entry){marked.thread, marked.stack, marked.state});
            row->value = profile->entries.count;
        }
        struct profile_entry *entry = &profile->entries.items[row->value - 1];
        entry->count += marked.count;
        entry->weight += marked.weight;
    }
}

struct error *profile_collect(struct recording *recording, const struct filter *filter,
                              enum profile_detail detail, struct progress *progress,
                              struct profile *profile)
{
    *profile = (struct profile){
        .recording = recording, .no_inline = filter->no_inline, .has_stacks = true};
    if (recording->info.mode != MODE_TRACE) {
        collect_samples(filter, profile);
    } else {
        struct error *error = trace_collect_profile(filter, detail, progress, profile);
        if (error) {
            profile_deinit(profile);
            return error;
        }
    }
    profile->count = profile->weight = 0;
    vector_for_each(entry, &profile->entries) {
        profile->count += entry->count;
        profile->weight += entry->weight;
    }
    return NULL;
}

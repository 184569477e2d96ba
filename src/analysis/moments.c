#include "analysis/moments.h"

#include "analysis/profile.h"
#include "analysis/trace/trace_profile.h"
#include "base/clock.h"
#include "recording/trace/totals.h"
#include <string.h>

/* A trace holds a time only every few milliseconds. */
#define SHORTEST_SLICE (10 * NS_PER_MS)

/* Once there would be enough of them, the slices are those that the trace has totals for. */
static uint64_t slice_size_of(uint64_t duration)
{
    if (duration / SHORTEST_TOTALS_SLICE >= TIMELINE_SLICES / 4)
        return totals_slice_size(duration);
    return MAX(duration / TIMELINE_SLICES, SHORTEST_SLICE);
}

static void collect_samples(const struct subject *subject, struct moments *moments)
{
    struct recording *recording = subject->recording;
    const struct filter *filter = subject->filter;
    const struct event *event = &recording->events.items[filter->event];
    bool weighs_time = strcmp(recording_string(recording, event->unit), "nanoseconds") == 0;
    uint64_t period = event->frequency ? NS_PER_SECOND / event->frequency : 0;

    AUTO(selection_deinit) struct selection selection;
    selection_init(&selection, recording, filter);
    AUTO(stack_marker_deinit) struct stack_marker marker = {0};
    double all_counts = 0, all_weights = 0;
    vector_for_each(sample, &recording->samples) {
        struct sample marked = selection_choose(&selection, &marker, sample);
        uint64_t count = marked.count, weight = marked.weight;
        if (!count)
            continue;
        uint64_t samples = recording_counts_in_unit(recording) ? 1 : count;
        uint64_t time = sample->time - MIN(sample->time, recording->info.start_time);
        vector_push(&moments->rows, (struct moment){
                                        .time = filter->has_time ? MAX(time, filter->from) : time,
                                        .span = weighs_time ? weight : samples * period,
                                        .count = count,
                                        .weight = weight,
                                        .thread = sample->thread,
                                        .stack = marked.stack,
                                        .cause = sample->cause,
                                        .system_call = sample->system_call,
                                        .state = sample->state,
                                    });
        all_counts += (double)count;
        all_weights += (double)weight;
    }
    if (weighs_time && all_counts > 0 && !(recording->info.flags & RECORDING_COUNTS_IN_UNIT))
        moments->nanoseconds_each = all_weights / all_counts;
    moments->has_stacks = true;
    moments->has_times = !(recording->info.flags & RECORDING_NO_TIMES);
}

static int compare_times(const void *first, const void *second)
{
    return COMPARE(((const struct moment *)first)->time, ((const struct moment *)second)->time);
}

static struct error *collect_trace(const struct subject *subject, struct moments *moments)
{
    struct recording *recording = subject->recording;
    const struct filter *filter = subject->filter;
    AUTO(profile_deinit)
    struct profile profile = {.recording = recording, .no_inline = filter->no_inline};
    AUTO(vector_deinit) u32_vector slices = {0};
    moments->has_times = !(recording->info.flags & (RECORDING_COUNTS_ONLY | RECORDING_NO_TIMES));
    if (moments->has_times) {
        moments->slice = slice_size_of(moments->duration);
        TRY(trace_collect_sliced_profile(filter, moments->slice, subject->progress, &profile,
                                         &slices));
    } else {
        TRY(profile_collect(recording, filter, DETAIL_FUNCTIONS, subject->progress, &profile));
    }
    for (size_t i = 0; i < profile.entries.count; i++) {
        const struct profile_entry *entry = &profile.entries.items[i];
        vector_push(&moments->rows, (struct moment){
                                        .time = slices.count ? slices.items[i] * moments->slice : 0,
                                        .span = moments->slice,
                                        .count = entry->count,
                                        .weight = entry->weight,
                                        .calls = entry->calls,
                                        .thread = entry->thread,
                                        .stack = entry->stack,
                                    });
    }
    vector_sort(&moments->rows, compare_times);
    moments->has_stacks = profile.has_stacks;
    moments->has_calls = profile.has_calls;
    return NULL;
}

struct error *moments_collect(const struct subject *subject, struct moments *moments)
{
    *moments = (struct moments){.duration = recording_duration(subject->recording)};
    if (subject->recording->info.mode == MODE_TRACE)
        TRY(collect_trace(subject, moments));
    else
        collect_samples(subject, moments);
    moments->has_times &= moments->duration > 0;
    vector_for_each(row, &moments->rows) {
        if (!moments->has_times)
            row->time = row->span = 0;
        moments->count += row->count;
        moments->duration = MAX(moments->duration, row->time + MAX(row->span, 1));
    }
    return NULL;
}

void moments_deinit(struct moments *moments)
{
    vector_deinit(&moments->rows);
}

#include "analysis/timeline.h"

#include "analysis/moments.h"
#include "base/clock.h"
#include "base/sorted.h"
#include <string.h>

void timeline_deinit(struct timeline *timeline)
{
    vector_deinit(&timeline->runs);
    vector_deinit(&timeline->threads);
}

static struct error *collect_moments(const struct subject *subject, struct timeline *timeline)
{
    AUTO(moments_deinit) struct moments moments = {0};
    TRY(moments_collect(subject, &moments));
    vector_for_each(moment, &moments.rows)
        vector_push(&timeline->runs, (struct timeline_run){.time = moment->time,
                                                           .count = moment->count,
                                                           .thread = moment->thread,
                                                           .stack = moment->stack,
                                                           .state = moment->state});
    return NULL;
}

static struct error *collect_sums(const struct subject *subject, struct timeline *timeline)
{
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(subject->recording, subject->filter, DETAIL_FUNCTIONS, subject->progress,
                        &profile));
    vector_for_each(entry, &profile.entries)
        if (entry->count)
            vector_push(&timeline->runs, (struct timeline_run){.count = entry->count,
                                                               .thread = entry->thread,
                                                               .stack = entry->stack,
                                                               .state = entry->state});
    return NULL;
}

static int compare_runs(const void *left_run, const void *right_run)
{
    const struct timeline_run *left = left_run;
    const struct timeline_run *right = right_run;
    if (left->thread != right->thread)
        return COMPARE(left->thread, right->thread);
    return left->time != right->time ? COMPARE(left->time, right->time)
                                     : COMPARE(left->stack, right->stack);
}

/* The rate that was asked for, else the usual time between two samples of a thread. */
static uint64_t find_interval(const struct timeline *timeline, uint16_t event)
{
    const struct recording *recording = timeline->recording;
    const char *unit = recording_unit(recording);
    if (strcmp(unit, "nanoseconds") == 0)
        return 1;
    if (strcmp(unit, "samples") != 0 && !timeline->has_times)
        return NS_PER_US;
    if (event < recording->events.count && recording->events.items[event].frequency)
        return MAX(NS_PER_SECOND / recording->events.items[event].frequency, UINT64_C(1));
    AUTO(vector_deinit) u64_vector gaps = {0};
    vector_for_each(run, &timeline->runs)
        if (run > timeline->runs.items && run[-1].thread == run->thread && run[-1].time < run->time)
            vector_push(&gaps, run->time - run[-1].time);
    vector_sort(&gaps, compare_u64);
    return gaps.count ? gaps.items[gaps.count / 2] : NS_PER_MS;
}

/* Every wall-clock sample lasts its whole period. One whose stack was taken late has the time of
 * that stack, so those before it move up into the place that it left. At the start of the recording
 * there may be no such place, and those after it then move down. */
static void remove_overlaps(struct timeline *timeline)
{
    for (size_t i = timeline->runs.count; i--;) {
        struct timeline_run *run = &timeline->runs.items[i];
        if (i + 1 < timeline->runs.count && run[1].thread == run->thread)
            run->time =
                MIN(run->time, run[1].time - MIN(run[1].time, run->count * timeline->interval));
    }
    vector_for_each(run, &timeline->runs)
        if (run > timeline->runs.items && run[-1].thread == run->thread)
            run->time = MAX(run->time, run[-1].time + run[-1].count * timeline->interval);
}

/* Timers jitter, so a run lasts until the next unless a whole sample is missing between them. */
static void set_durations(struct timeline *timeline)
{
    const char *unit = recording_unit(timeline->recording);
    bool count_gives_time =
        !timeline->has_times || strcmp(unit, "samples") == 0 || strcmp(unit, "nanoseconds") == 0;
    vector_for_each(run, &timeline->runs) {
        run->duration = (count_gives_time ? run->count : 1) * timeline->interval;
        if (run == vector_last(&timeline->runs) || run[1].thread != run->thread)
            continue;
        if (!timeline->has_times)
            run[1].time = run->time + run->duration;
        else if (run[1].time - run->time < run->duration + timeline->interval)
            run->duration = run[1].time - run->time;
    }
}

static void list_threads(struct timeline *timeline)
{
    const struct recording *recording = timeline->recording;
    vector_for_each(run, &timeline->runs) {
        if (run == timeline->runs.items || run[-1].thread != run->thread) {
            const struct thread *thread = &recording->threads.items[run->thread];
            const struct process *process = &recording->processes.items[thread->process];
            vector_push(&timeline->threads,
                        (struct timeline_thread){thread, process,
                                                 recording_string(recording, thread->name),
                                                 recording_string(recording, process->name), run});
        }
        vector_last(&timeline->threads)->end = run + 1;
        vector_last(&timeline->threads)->count += run->count;
    }
}

struct error *timeline_collect(const struct subject *subject, struct timeline *timeline)
{
    const struct recording_info *info = &subject->recording->info;
    *timeline = (struct timeline){
        .recording = subject->recording,
        .no_inline = subject->filter->no_inline,
        .has_times = info->mode != MODE_TRACE && !(info->flags & RECORDING_NO_TIMES),
    };
    if (timeline->has_times)
        TRY(collect_moments(subject, timeline));
    else
        TRY(collect_sums(subject, timeline));
    vector_sort(&timeline->runs, compare_runs);
    timeline->interval = find_interval(timeline, subject->filter->event);
    if (info->mode == MODE_WALL && timeline->has_times)
        remove_overlaps(timeline);
    set_durations(timeline);
    list_threads(timeline);
    return NULL;
}

void timeline_frames(const struct timeline *timeline, stack_id stack, u32_vector *frames)
{
    AUTO(vector_deinit) u32_vector locations = {0};
    profile_stack_locations(timeline->recording, stack, &locations);
    frames->count = 0;
    vector_for_each(location, &locations)
        profile_append_frames(timeline->recording, *location, timeline->no_inline, frames);
}

#include "analysis/extent.h"

#include "analysis/profile.h"
#include "base/memory.h"

static void choose_by_samples(struct recording *recording, const struct filter *filter,
                              bool *threads, struct recording_totals *totals)
{
    AUTO(selection_deinit) struct selection selection;
    selection_init(&selection, recording, filter);
    AUTO(stack_marker_deinit) struct stack_marker marker = {0};
    *totals = (struct recording_totals){0};
    vector_for_each(sample, &recording->samples) {
        struct sample chosen = selection_choose(&selection, &marker, sample);
        threads[sample->thread] |= chosen.count > 0;
        recording_totals_add(totals, &chosen);
    }
}

static void count_tasks(const struct recording *recording, const bool *chosen,
                        struct extent *extent)
{
    AUTO_FREE process_id *before_exec =
        memory_allocate(recording->processes.count, sizeof(process_id));
    for (process_id id = 1; id < recording->processes.count; id++) {
        const struct process *row = &recording->processes.items[id];
        bool follows = row->flags & PROCESS_REPLACED && row->parent && row->parent < id;
        before_exec[id] = follows ? before_exec[row->parent] : id;
    }
    AUTO(map_deinit) struct map processes = {0};
    AUTO(map_deinit) struct map threads = {0};
    for (thread_id id = 1; id < recording->threads.count; id++) {
        const struct thread *row = &recording->threads.items[id];
        if (!chosen[id])
            continue;
        map_at(&processes, before_exec[row->process]);
        map_at(&threads, row->tid ? map_key(before_exec[row->process], row->tid) : id);
    }
    extent->processes = processes.count;
    extent->threads = threads.count;
}

struct extent extent_of(struct recording *recording, const struct filter *filter)
{
    struct extent extent = {recording_duration(recording), recording_process_count(recording),
                            recording_thread_count(recording), recording->totals};
    if (!filter_is_active(filter))
        return extent;
    if (filter->calls)
        extent.duration = filter->calls->duration;
    else if (filter->has_time)
        extent.duration = MIN(extent.duration, filter->to) - MIN(extent.duration, filter->from);
    AUTO_FREE bool *chosen = memory_allocate(recording->threads.count, sizeof(bool));
    if (recording->info.mode != MODE_TRACE)
        choose_by_samples(recording, filter, chosen, &extent.totals);
    else
        for (thread_id id = 1; id < recording->threads.count; id++)
            chosen[id] = filter_accepts_thread(filter, recording, id);
    count_tasks(recording, chosen, &extent);
    return extent;
}

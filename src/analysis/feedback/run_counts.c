#include "analysis/feedback/run_counts.h"

#include "analysis/trace/replay.h"

/* The steps are each branch's source and then its target. A gap parts one sample from the next. */
static struct error *count_branch_records(struct run_counts *counts)
{
    const struct subject *subject = counts->subject;
    struct replay *replay;
    TRY(replay_open(subject->recording, subject->filter, 0, subject->progress, &replay));
    replay_order_by_thread(replay);
    vector_resize(&counts->trace.blocks, subject->recording->trace.blocks.count);
    AUTO(map_deinit) struct map edges = {0};
    struct replay_step last = {0};
    for (const struct replay_step *step; (step = replay_next(replay)); last = *step) {
        counts->trace.blocks.items[step->block].runs++;
        if (step->thread == last.thread && !step->entry)
            map_at(step->taken ? &counts->straight_runs : &edges, map_key(last.block, step->block))
                ->value++;
    }
    map_for_each(edge, &edges)
        vector_push(&counts->trace.edges, (struct trace_edge){(block_id)(edge->key >> 32),
                                                              (block_id)edge->key, edge->value});
    return replay_close(replay);
}

struct error *run_counts_collect(const struct subject *subject, struct run_counts *counts)
{
    struct recording *recording = subject->recording;
    *counts = (struct run_counts){subject, trace_has_only_branch_records(recording)};
    if (counts->is_sampled)
        return count_branch_records(counts);
    if (recording->info.mode != MODE_TRACE)
        return error_remedy(
            error_create("%s holds no branches, which an optimiser needs", subject->name),
            "record them: footfall record --trace --counts -- COMMAND, or perf record -b");
    struct trace_counts_options options = {subject->filter, .progress = subject->progress};
    return trace_counts_collect(recording, &options, &counts->trace);
}

void run_counts_deinit(struct run_counts *counts)
{
    trace_counts_deinit(&counts->trace);
    map_deinit(&counts->straight_runs);
}
